//! A stand-in for the helpdesk and the payment service. A real destination makes an HTTP call with
//! the entry's key in an `Idempotency-Key` header.

use serde_json::{Value, json};
use sqlx::SqlitePool;
use structout_runtime::outbox::{Delivery, DeliveryError, Destination, Entry};

/// An outbox destination that keeps one numbered row for each key that it is sent.
pub struct BackOffice(pub SqlitePool);

impl Destination for BackOffice {
    async fn deliver(&self, entry: &Entry) -> Result<Delivery, DeliveryError> {
        let sql = "INSERT INTO back_office (request_key, action, body) VALUES ($1, $2, $3) \
            ON CONFLICT DO NOTHING";
        let insert = sqlx::query(sql)
            .bind(entry.key.as_str())
            .bind(entry.action.as_str());
        insert.bind(entry.arguments_json()).execute(&self.0).await?;

        let result = self.look_up(entry).await?;
        result
            .map(Delivery::Done)
            .ok_or_else(|| DeliveryError::unknown("the new record is missing"))
    }

    async fn look_up(&self, entry: &Entry) -> Result<Option<Value>, DeliveryError> {
        let sql = "SELECT number FROM back_office WHERE request_key = $1";
        let number: Option<i64> = sqlx::query_scalar(sql)
            .bind(entry.key.as_str())
            .fetch_optional(&self.0)
            .await?;
        Ok(number.map(|number| json!({ "number": number })))
    }
}
