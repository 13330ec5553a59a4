//! Measures one subscription's traffic in this pod.

mod held;
mod rates;
#[cfg(test)]
mod tests;

pub use held::{Held, Lease, StreamId};
pub use rates::Rates;
