use std::sync::{Arc, Mutex, PoisonError};

use crate::model::{ErrorKind, Failure};

/// The most that a run with its children, or a batch, may spend.
pub(crate) struct Cap {
    /// Whose it is.
    name: &'static str,
    pub(crate) most: f64,
    /// `None` once a request has had no known cost.
    spent: Mutex<Option<f64>>,
}

impl Cap {
    pub(crate) fn new(name: &'static str, most: f64) -> Arc<Self> {
        Arc::new(Self {
            name,
            most,
            spent: Mutex::new(Some(0.0)),
        })
    }

    pub(crate) fn pay(&self, cost: Option<f64>) {
        let mut spent = self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        *spent = spent.zip(cost).map(|(spent, cost)| spent + cost);
    }

    /// Returns how many more requests of this cost it has room for.
    pub(crate) fn room_for(&self, cost: f64) -> usize {
        let spent = self
            .spent
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .unwrap_or(self.most);
        ((self.most - spent) / cost) as usize
    }

    /// Whether another request may be sent.
    pub(crate) fn has_room(&self) -> Result<(), Failure> {
        let Self { name, most, .. } = self;
        let message = match *self.spent.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(spent) if spent < *most => return Ok(()),
            Some(spent) => format!(
                "the {name} has spent {} of its {most}; raise `max_cost`",
                spent as f32
            ),
            None => format!(
                "the {name} cannot keep to its `max_cost`: a reply had no count of tokens, or tokens with no price"
            ),
        };
        Err(Failure::new(ErrorKind::Budget, message))
    }
}
