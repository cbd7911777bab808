//! The shop's own tables.

use std::path::Path;

use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use structout_runtime::{Caller, Error, History, Outcome};

use super::Fallible;

#[derive(Clone)]
pub struct Order {
    pub id: String,
    pub cents: u32,
    pub refunded_cents: u32,
}

pub struct Customer {
    /// Its attribute `instant_cents` is the most that is refunded without a person.
    pub caller: Caller,
    pub history: History,
    pub orders: Vec<Order>,
}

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

/// A failed run's history is kept too: it may have made a refund.
pub async fn remember<T>(
    pool: &SqlitePool,
    customer: &str,
    result: &Result<Outcome<T>, Error>,
) -> Fallible {
    match result
        .as_ref()
        .map_or_else(Error::history, |outcome| Some(&outcome.history))
    {
        Some(history) => keep(pool, customer, history).await,
        None => Ok(()),
    }
}

pub async fn keep(pool: &SqlitePool, customer: &str, history: &History) -> Fallible {
    let update = sqlx::query("UPDATE customers SET history = $1 WHERE id = $2");
    update
        .bind(serde_json::to_string(history)?)
        .bind(customer)
        .execute(pool)
        .await?;
    Ok(())
}
