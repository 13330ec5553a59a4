//! Calls and watches of the API server, with deadlines and retries.

mod call;
mod key;
mod raw;
mod watch;

pub use self::call::{ApiError, FIELD_MANAGER, TIMEOUT, as_forewarm, call};
pub use self::key::Key;
pub use self::raw::{Raw, decode};
pub use self::watch::{Change, PAGE_SIZE, READ_TIMEOUT, RETRY, follow, follow_events, follow_one, follow_selected};
