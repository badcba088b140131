//! Keeps single requests of one worker: a row for each, and a few whole exchanges.

use std::collections::BTreeMap;
use std::mem::take;
use std::rc::Rc;
use std::time::Duration;

use super::message::{Reporter, WorkerMessage};
use super::sample::{FailureKind, KINDS, OF_EACH_KIND, SLOWEST, Unmasked, kind_of};
use crate::message::{Batch, Keep, Reply};
use crate::metrics::{Outcome, Row};
use crate::plan::Tracing;
use crate::workload::User;

/// Rows are handed over this many at a time, or at the end of each tick.
const ROWS_AT_ONCE: usize = 2048;
/// This much of a body is kept, which is enough to decompress most replies.
const COPIED_BYTES: usize = 256 << 10;
/// Of the secrets of users who have no sample, this many are masked. Each takes time to learn.
const MOST_SECRETS: usize = 10_000;

pub struct Tracer {
    wanted: Tracing,
    reporter: Reporter,
    rows: Vec<Row>,
    failures: BTreeMap<FailureKind, Vec<Unmasked<Rc<Batch>>>>,
    /// The slowest comes first.
    slowest: Vec<Unmasked<Rc<Batch>>>,
    /// What a request has to exceed to be among those.
    slow: Option<Duration>,
    secrets: Vec<Vec<u8>>,
}

/// The request of a row, as its user task has it.
pub struct Sent<'a> {
    pub batch: &'a Rc<Batch>,
    pub index: usize,
    pub reply: Option<&'a Reply>,
    pub user: &'a dyn User,
}

impl Tracer {
    pub fn new(wanted: Tracing, reporter: Reporter) -> Self {
        let (rows, failures, slowest, slow, secrets) = Default::default();
        Self { wanted, reporter, rows, failures, slowest, slow, secrets }
    }

    /// A server may show one user the secrets of any other.
    pub fn user_ended(&mut self, user: &dyn User) {
        if self.wanted.samples && self.secrets.len() < MOST_SECRETS {
            self.secrets.extend(user.secrets());
        }
    }

    pub fn before_sending(&self, batch: &mut Rc<Batch>) {
        if self.wanted.whole_replies {
            Rc::make_mut(batch).keep = Keep::All;
        }
    }

    #[inline]
    pub fn note(&mut self, row: Row, sent: Sent<'_>) {
        if self.wanted.rows {
            self.rows.push(row);
            if self.rows.len() >= ROWS_AT_ONCE {
                self.hand_over_rows();
            }
        }
        let is_failure = matches!(row.outcome, Outcome::NotOk(_) | Outcome::Failed(_));
        if self.wanted.samples && (is_failure || Some(row.latency) > self.slow) {
            self.keep(row, is_failure, &sent);
        }
    }

    #[cold]
    fn keep(&mut self, row: Row, is_failure: bool, sent: &Sent<'_>) {
        let most = if self.wanted.whole_replies { usize::MAX } else { COPIED_BYTES };
        let Sent { batch, index, reply, user } = *sent;
        let copy = |is_failure, has_reply| {
            // A large batch that was made for one use must not outlive it.
            let is_cut = !batch.fixed && batch.http1().len() > most;
            Unmasked {
                row,
                is_failure,
                batch: if is_cut { batch.excerpt(index, most).into() } else { batch.clone() },
                index: if is_cut { 0 } else { index },
                body_bytes: batch.request(index).body().len(),
                reply: reply.filter(|_| has_reply).map(|reply| reply.excerpt(most)),
                secrets: user.secrets(),
            }
        };
        if is_failure && (self.failures.len() < KINDS || self.failures.contains_key(&kind_of(&row)))
        {
            let alike = self.failures.entry(kind_of(&row)).or_default();
            alike.extend((alike.len() < OF_EACH_KIND).then(|| copy(true, true)));
        }
        if Some(row.latency) > self.slow {
            let place = self.slowest.partition_point(|it| it.row.latency >= row.latency);
            self.slowest.insert(place, copy(false, self.wanted.whole_replies));
            self.slowest.truncate(SLOWEST);
            self.slow = self.slowest.get(SLOWEST - 1).map(|it| it.row.latency);
        }
    }

    pub fn hand_over_rows(&mut self) {
        if !self.rows.is_empty() {
            let room = Vec::with_capacity(self.rows.len());
            self.reporter.send(WorkerMessage::Rows(std::mem::replace(&mut self.rows, room)));
        }
    }

    pub fn finish(&mut self) {
        self.hand_over_rows();
        let kept = take(&mut self.failures).into_values().flatten().chain(take(&mut self.slowest));
        let mut kept = Vec::from_iter(kept.map(Unmasked::detached));
        // The secrets of every sample are learned, even of one that is not shown.
        kept.iter_mut().take(1).for_each(|first| first.secrets.append(&mut self.secrets));
        self.reporter.send(WorkerMessage::Samples(kept));
    }
}
