//! A policy's status: `build` composes it, and `writer` is the only place that writes it.

mod budget;
pub mod build;
mod change;
mod events;
mod ownership;
mod patch;
mod refresh;
mod stored;
mod writer;

pub use self::budget::{Priority, StatusBudget};
pub use self::events::Events;
pub use self::ownership::{Ownership, Role};
pub use self::stored::StoredStatus;
pub use self::writer::StatusWriter;
