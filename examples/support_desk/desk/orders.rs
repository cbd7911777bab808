//! The shop's order table.

use sqlx::SqlitePool;

#[derive(Clone)]
pub struct Order {
    pub id: String,
    pub customer: String,
    pub cents: u32,
    pub refunded_cents: u32,
}

type Columns = (String, String, u32, u32);

fn order((id, customer, cents, refunded_cents): Columns) -> Order {
    Order { id, customer, cents, refunded_cents }
}

pub async fn set_up(pool: &SqlitePool) -> sqlx::Result<()> {
    let create = "CREATE TABLE IF NOT EXISTS orders (
        id TEXT PRIMARY KEY, customer TEXT NOT NULL, cents INTEGER NOT NULL, refunded_cents INTEGER NOT NULL)";
    let fill = "INSERT OR IGNORE INTO orders
        VALUES ('A-101', 'c-1', 44900, 0), ('A-102', 'c-1', 8900, 0), ('B-201', 'c-2', 129900, 0)";
    sqlx::query(create).execute(pool).await?;
    sqlx::query(fill).execute(pool).await?;
    Ok(())
}

pub async fn of_customer(pool: &SqlitePool, customer: &str) -> sqlx::Result<Vec<Order>> {
    let sql = "SELECT id, customer, cents, refunded_cents FROM orders WHERE customer = $1";
    let rows: Vec<Columns> = sqlx::query_as(sql).bind(customer).fetch_all(pool).await?;
    Ok(rows.into_iter().map(order).collect())
}

pub async fn get(pool: &SqlitePool, id: &str) -> Result<Order, super::Failure> {
    let sql = "SELECT id, customer, cents, refunded_cents FROM orders WHERE id = $1";
    let row: Option<Columns> = sqlx::query_as(sql).bind(id).fetch_optional(pool).await?;
    row.map(order).ok_or_else(|| format!("there is no order {id:?}").into())
}
