//! The real gate between real Pub/Sub clients and a fake server, as processes on this machine.

mod fake;
mod fake_protocol;
#[path = "../kit/mod.rs"]
mod kit;
