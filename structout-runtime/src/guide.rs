//! The manual. Start with [`attributes`] and [`calls`].
