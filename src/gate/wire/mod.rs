//! The little of gRPC and of Pub/Sub's messages that the gate reads. What it does not read, it passes on unchanged.

mod requests;
mod scanner;
#[cfg(test)]
mod tests;

pub use requests::{
    AcknowledgeRequest, ModifyAckDeadlineRequest, PullRequest, Settlement, StreamingPullRequest, amend, decode,
};
pub use scanner::Scanner;

/// Before each gRPC message: one byte that says whether it is compressed, then its length.
pub const PREFIX: usize = 5;

pub fn message_length([_, length @ ..]: [u8; PREFIX]) -> usize {
    u32::from_be_bytes(length) as usize
}

/// A hash of an ack ID, which is about 200 bytes long and would let its reader acknowledge the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AckKey(u64);

impl AckKey {
    const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    pub fn of(ack_id: &[u8]) -> Self {
        Self::EMPTY.extended(ack_id)
    }

    /// FNV-1a, which gives the same hash wherever the network splits the ID.
    fn extended(self, bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(self.0, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)))
    }
}
