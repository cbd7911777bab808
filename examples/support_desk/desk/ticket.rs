//! The triage of a message: a ticket, or a question back to the customer.

use structout_runtime::{Prose, Violation, llm_output};

use super::shop::Order;

#[llm_output]
#[derive(Clone, Debug)]
#[serde(rename_all = "snake_case")]
pub enum Triage {
    Ticket(Ticket),
    /// A question to the customer, if they have not said which order to repair or refund.
    Ask(Prose),
}

/// A support ticket.
#[llm_output]
#[derive(Clone, Debug)]
pub struct Ticket {
    #[llm(trim, length(min = 1, max = 120))]
    pub summary: String,
    /// Null when the message gives none.
    #[llm(quoted)]
    pub order_id: Option<String>,
    pub category: Category,
}

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// Wants something fixed.
    Repair,
    /// Wants money back.
    Refund,
    /// Anything else.
    Question,
}

impl Ticket {
    /// Returns the order that the ticket names, if it is among the customer's `orders`.
    pub(super) fn order<'a>(&self, orders: &'a [Order]) -> Option<&'a Order> {
        orders
            .iter()
            .find(|order| Some(&order.id) == self.order_id.as_ref())
    }
}

impl Triage {
    /// Checks that a ticket names one of the customer's `orders`. A missing or foreign order goes
    /// to a person, since a re-ask would only press the model to invent one.
    pub(super) fn verify(&self, orders: &[Order]) -> Result<(), Violation> {
        let Self::Ticket(ticket) = self else {
            return Ok(());
        };
        let problem = match &ticket.order_id {
            Some(_) if ticket.order(orders).is_none() => "the customer has no such order",
            None if ticket.category != Category::Question => "the message names no order",
            _ => return Ok(()),
        };
        Err(Violation::new(problem).needs_review())
    }
}
