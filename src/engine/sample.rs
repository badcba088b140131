//! A request and its reply that a worker has kept, and what may be shown of them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::message::{Batch, Mask, Reply};
use crate::metrics::{Outcome, Row};
use crate::plan::{Plan, Tracing};
use crate::results::{Exchange, MaskedMessage, SampledRequest};

/// How many failed exchanges are kept of each kind, and how many of the slowest.
pub const OF_EACH_KIND: usize = 3;
pub const SLOWEST: usize = 10;
/// How many kinds of failure are kept.
pub const KINDS: usize = 50;
/// This much is shown of a failed reply's body.
const SHOWN_BYTES: usize = 4 << 10;

/// Failures are alike if they share their step, their outcome and their status.
pub type FailureKind = (Option<u32>, Outcome, Option<u16>);

pub fn kind_of(row: &Row) -> FailureKind {
    (row.step, row.outcome, row.status)
}

/// It still holds secrets. Masking takes milliseconds, so it waits until the load has ended.
pub struct Unmasked<B = Batch> {
    pub row: Row,
    /// Whether it was kept because it failed, and not because it was slow.
    pub is_failure: bool,
    pub batch: B,
    /// The request's index in the batch.
    pub index: usize,
    /// The size of its whole body, of which the batch may hold only the start.
    pub body_bytes: usize,
    pub reply: Option<Reply>,
    /// What its user knew to be secret.
    pub secrets: Vec<Vec<u8>>,
}

impl Unmasked<Rc<Batch>> {
    /// A copy that can leave the worker's thread.
    pub fn detached(self) -> Unmasked {
        let Self { row, is_failure, batch, index, body_bytes, reply, secrets } = self;
        let batch = Rc::unwrap_or_clone(batch);
        Unmasked { row, is_failure, batch, index, body_bytes, reply, secrets }
    }
}

/// Picks from what all the workers kept: the first failures of each kind, and then the slowest.
pub fn choose(plan: &Plan, all: Vec<Unmasked>, steps: &[&str]) -> Vec<SampledRequest> {
    // A server may show one user the secret of another, so all are learned before any is shown.
    let mut mask = Mask::default();
    plan.source.script_args.iter().for_each(|arg| mask.add(arg.expose().as_bytes(), false));
    let secrets = BTreeSet::from_iter(all.iter().flat_map(|it| &it.secrets));
    secrets.into_iter().for_each(|secret| mask.add(secret, false));

    let (mut chosen, mut slowest): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.is_failure);
    chosen.sort_by_key(|it| (kind_of(&it.row), it.row.start));
    let mut counts = BTreeMap::<FailureKind, usize>::new();
    chosen.retain(|it| {
        *counts.entry(kind_of(&it.row)).and_modify(|count| *count += 1).or_default() < OF_EACH_KIND
    });
    slowest.sort_by_key(|it| std::cmp::Reverse(it.row.latency));
    chosen.extend(slowest.into_iter().take(SLOWEST));

    let requests = Vec::from_iter(chosen.iter().map(|it| mask.request(it.batch.request(it.index))));
    let most = if plan.tracing == Tracing::DEBUG { usize::MAX } else { SHOWN_BYTES };
    let mut reply_of = |it: &Unmasked| it.reply.as_ref().map(|reply| mask.reply(reply, most));
    let replies = Vec::from_iter(chosen.iter().map(&mut reply_of));
    let sample = |((kept, request), reply): ((&Unmasked, _), Option<_>)| SampledRequest {
        row: kept.row,
        is_failure: kept.is_failure,
        exchange: Exchange {
            step: kept.row.step.and_then(|it| steps.get(it as usize)).unwrap_or(&"").to_string(),
            request: MaskedMessage { body_bytes: kept.body_bytes, ..mask.masked(request) },
            reply: reply.map(|reply| mask.masked(reply)),
            failure: if let Outcome::Failed(cause) = kept.row.outcome { Some(cause) } else { None },
            rejection: if let Outcome::NotOk(why) = kept.row.outcome { Some(why) } else { None },
            extracted: Vec::new(),
        },
    };
    chosen.iter().zip(requests).zip(replies).map(sample).collect()
}
