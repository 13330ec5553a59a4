//! The pods of the policies' targets, kept current by shared watches.

mod cache;
mod injection_status;
mod marks;
mod subscriber;
mod summary;

pub use self::cache::{PodCache, Subscription};
pub use self::marks::Marks;
pub use self::subscriber::PodQuery;
#[cfg(test)]
pub use self::summary::summarize;
pub use self::summary::{PodSummary, Pods};
