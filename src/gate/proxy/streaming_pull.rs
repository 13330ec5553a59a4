//! StreamingPull: held silent, or opened with the pod's limit and cut when that rises.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use h2::SendStream;
use tokio::time::sleep;

use super::call::{Body, Call, Part, Reply, send_data, send_end};
use super::exchange::Answer;
use super::{acks, exchange};
use crate::clock::{self, Seconds};
use crate::pod::{Pod, StreamId, UNLIMITED};
use crate::shared::{Gate, OnDrop};
use crate::wire::{Scanner, StreamingPullRequest, amend, decode};

/// The least that Pub/Sub allows. If a cut does strand a message, it is soon delivered again.
const DEADLINE_WHILE_LIMITED: i32 = 10;
/// How long a stream that Pub/Sub leaves open after a half-close must be silent before it is reset.
const DRAINED: Duration = Duration::from_millis(50);
const REOPEN: &str = "the Forewarm gate is raising this pod's limit; reconnect";

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

struct Stream<'a> {
    gate: &'a Gate,
    path: &'a str,
    id: StreamId,
}

pub async fn serve(call: &mut Call, gate: &Gate) -> anyhow::Result<()> {
    let first = call.body.message().await?;
    let Some(request) = decode::<StreamingPullRequest>(&first) else {
        return exchange::pass(call, first, |_| {}).await;
    };
    let stream = Stream { gate, path: &request.subscription, id: NEXT_ID.fetch_add(1, Ordering::Relaxed) };
    let own_limit = u64::try_from(request.max_outstanding_messages).ok().filter(|it| *it > 0).unwrap_or(UNLIMITED);
    let granted = gate.pod().pulled(stream.path, &request.client_id, clock::now()).map(|(subscription, state)| {
        let limit = subscription.limit(state);
        subscription.streams.open(stream.id, own_limit, limit)
    });
    let Some(granted) = granted else { return exchange::pass(call, first, |_| {}).await };
    let _open = OnDrop(gate, |pod: &mut Pod| {
        pod.subscription(stream.path).into_iter().for_each(|it| it.streams.close(stream.id))
    });

    if granted == 0 {
        stream.hold(call).await
    } else if granted == own_limit {
        stream.carry(call, first, request.stream_ack_deadline_seconds.into()).await
    } else {
        let limited = StreamingPullRequest {
            max_outstanding_messages: granted as i64,
            stream_ack_deadline_seconds: DEADLINE_WHILE_LIMITED,
            ..StreamingPullRequest::default()
        };
        stream.carry(call, amend(&first, &limited), DEADLINE_WHILE_LIMITED.into()).await
    }
}

impl Stream<'_> {
    fn is_cut(&self, pod: &mut Pod) -> bool {
        pod.subscription(self.path).is_none_or(|subscription| subscription.streams.is_cut(self.id))
    }

    async fn cut(&self) {
        self.gate.until(|pod| self.is_cut(pod).then_some(())).await;
    }

    /// A client whose stream is accepted and silent takes messages at once afterwards. One that is refused backs off.
    async fn hold(&self, call: &mut Call) -> anyhow::Result<()> {
        call.reply.started()?;
        let mut client_is_done = false;
        loop {
            tokio::select! {
                () = self.cut() => break,
                () = call.reply.cancelled() => return Ok(()),
                // Each later request is a ping, and the Java client drops a stream that does not answer one.
                ping = call.body.message(), if !client_is_done => match ping?.is_empty() {
                    true => client_is_done = true,
                    false => call.reply.empty_message().await?,
                },
            }
        }
        call.reply.unavailable(REOPEN);
        Ok(())
    }

    async fn carry(&self, call: &mut Call, first: Bytes, deadline: Seconds) -> anyhow::Result<()> {
        exchange::prepare_pull(call);
        let Some((answer, mut request)) = exchange::start(call, true).await? else { return Ok(()) };
        let Call { body, reply, .. } = call;
        let upload = async {
            let _ = self.upload(first, body, &mut request).await;
            std::future::pending().await
        };
        tokio::select! {
            outcome = upload => outcome,
            outcome = self.download(answer, reply, deadline) => outcome,
        }
    }

    /// Ends with a half-close, which asks Pub/Sub to send what it has picked and then stop.
    async fn upload(&self, first: Bytes, body: &mut Body, request: &mut SendStream<Bytes>) -> Result<(), h2::Error> {
        let mut message = first;
        while !message.is_empty() {
            let Some(settlement) = decode::<StreamingPullRequest>(&message).map(|it| it.settlement()) else {
                return exchange::copy(message, body, request).await;
            };
            let in_flight = tokio::select! {
                biased;
                in_flight = acks::settle(self.gate, self.path, &settlement) => Some(in_flight),
                // Acknowledgements that came on this stream can leave by no other.
                () = self.cut() => None,
            };
            send_data(request, message, false).await?;
            drop(in_flight);
            message = tokio::select! {
                biased;
                message = body.message() => message?,
                () = self.cut() => break,
            };
        }
        send_end(request, None)
    }

    async fn download(&self, mut answer: Answer, reply: &mut Reply, deadline: Seconds) -> anyhow::Result<()> {
        let mut scanner = Scanner::new();
        loop {
            let drained = async {
                self.cut().await;
                sleep(DRAINED).await;
            };
            let part = tokio::select! {
                biased;
                part = answer.next_for(reply) => part?,
                () = drained, if scanner.is_between_responses() => break,
            };
            let Some(part) = part else { return Ok(()) };
            if let Part::Data(data) = &part {
                exchange::meter(self.gate, self.path, &mut scanner, deadline, data);
            }
            match part.is_last() {
                // That status answers the gate's half-close, and is not for the client.
                true if self.is_cut(&mut self.gate.pod()) => break,
                true => return Ok(reply.send(part).await?),
                false => reply.send(part).await?,
            }
        }
        reply.unavailable(REOPEN);
        Ok(())
    }
}
