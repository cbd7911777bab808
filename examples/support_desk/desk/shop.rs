//! The shop's own tables.

use std::path::Path;

use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use structout_runtime::{Caller, Error, History, Outcome};

use super::Fallible;

/// An order, with its price and what has been refunded of it.
#[derive(Clone)]
pub struct Order {
    pub id: String,
    pub cents: u32,
    pub refunded_cents: u32,
}

/// A customer's identity, chat and orders.
pub struct Customer {
    /// The caller of the customer's runs. Its attribute `instant_cents` is the largest refund that
    /// needs no approval.
    pub caller: Caller,
    pub history: History,
    pub orders: Vec<Order>,
}

/// Opens the shop's database, and creates its tables and sample rows if they are missing.
pub async fn open(file: &Path) -> sqlx::Result<SqlitePool> {
    let options = SqliteConnectOptions::new()
        .filename(file)
        .create_if_missing(true);
    let pool = SqlitePool::connect_with(options.journal_mode(SqliteJournalMode::Wal)).await?;

    sqlx::raw_sql(include_str!("shop.sql"))
        .execute(&pool)
        .await?;
    Ok(pool)
}

/// Loads the customer with this id.
pub async fn customer(pool: &SqlitePool, id: &str) -> Fallible<Customer> {
    let query =
        sqlx::query_as("SELECT instant_cents, history FROM customers WHERE id = $1").bind(id);
    let row: Option<(u32, Option<String>)> = query.fetch_optional(pool).await?;
    let (instant_cents, history) = row.ok_or_else(|| format!("there is no customer {id:?}"))?;

    Ok(Customer {
        caller: Caller::new(id).attribute("instant_cents", instant_cents),
        history: history.map_or(Ok(History::new()), |text| serde_json::from_str(&text))?,
        orders: orders(pool, id).await?,
    })
}

/// Loads a customer's orders.
pub async fn orders(pool: &SqlitePool, customer: &str) -> sqlx::Result<Vec<Order>> {
    let sql = "SELECT id, cents, refunded_cents FROM orders WHERE customer = $1";
    let rows: Vec<(String, u32, u32)> = sqlx::query_as(sql).bind(customer).fetch_all(pool).await?;
    Ok(rows
        .into_iter()
        .map(|(id, cents, refunded_cents)| Order {
            id,
            cents,
            refunded_cents,
        })
        .collect())
}

/// Saves a run's history as the customer's chat. A failed run's is saved too, since it may have
/// made a refund.
pub async fn save_run_history<T>(
    pool: &SqlitePool,
    customer: &str,
    result: &Result<Outcome<T>, Error>,
) -> Fallible {
    let history = match result {
        Ok(outcome) => Some(&outcome.history),
        Err(error) => error.history(),
    };
    match history {
        Some(history) => save_history(pool, customer, history).await,
        None => Ok(()),
    }
}

/// Replaces the customer's stored chat.
pub async fn save_history(pool: &SqlitePool, customer: &str, history: &History) -> Fallible {
    let update = sqlx::query("UPDATE customers SET history = $1 WHERE id = $2");
    update
        .bind(serde_json::to_string(history)?)
        .bind(customer)
        .execute(pool)
        .await?;
    Ok(())
}
