//! What the gate and the operator agree on. Both binaries compile this; the rest of `gate/` is the sidecar's alone.
//!
//! A gate outlives the operator that injected it, so these names and paths only ever gain members.
#![allow(dead_code, reason = "each binary uses its own side of the contract")]

pub mod hosts;
pub mod layout;
pub mod report;
