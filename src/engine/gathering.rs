//! How long a worker may wait for more replies before it wakes. Waking is most of a request's cost
//! when the server is the limit.
//!
//! In a closed loop, a saturated server has a queue that outlasts a short wait. The wait then only
//! moves time from that queue to this side, and the rate stays the same.

use std::time::Duration;

use crate::metrics::TICK;
use crate::net::Moment;

/// The rule looks at this many of the latest replies. With fewer in a tick, waking costs little.
const REPLIES: usize = 1024;
/// The wait is this small a part of the latency, so no percentile moves by over 5%.
const PARTS_OF_LATENCY: u64 = 20;
const LONGEST_WAIT: Duration = Duration::from_millis(1);

pub struct Gathering {
    /// When each request was sent and its reply began, in a ring.
    latest: Box<[(Moment, Moment); REPLIES]>,
    /// The replies since the last decision.
    count: usize,
    decided: Moment,
    /// The least latency of the whole run. The first request found no queue.
    quickest: u64,
    /// The latest time of each step and of each address. A rare one has percentiles of its own.
    by_part: [Vec<u64>; 2],
}

impl Default for Gathering {
    fn default() -> Self {
        let never = Moment::from_nanos(0);
        let latest = Box::new([(never, never); REPLIES]);
        Self { latest, count: 0, decided: never, quickest: u64::MAX, by_part: Default::default() }
    }
}

impl Gathering {
    #[inline]
    pub fn note(&mut self, sent: Moment, began: Moment) {
        self.latest[self.count % REPLIES] = (sent, began);
        self.count += 1;
        self.quickest = self.quickest.min(began.nanos_since(sent));
    }

    /// Notes the same reply for its step and its address, where it has them.
    #[inline(always)]
    pub fn note_parts(&mut self, parts: [Option<usize>; 2], nanos: u64) {
        for (latest, index) in self.by_part.iter_mut().zip(parts) {
            let Some(index) = index else { continue };
            latest.resize(latest.len().max(index + 1), u64::MAX);
            latest[index] = nanos;
        }
    }

    /// Gives the wait from `now` on, or nothing if the last decision is still fresh.
    pub fn decide(&mut self, now: Moment) -> Option<Duration> {
        let period = Some(now.since(self.decided)).filter(|period| *period >= TICK / 2)?;
        self.decided = now;
        let count = std::mem::take(&mut self.count);
        let queued = (count >= REPLIES).then(|| self.standing_queue()).flatten().unwrap_or(0);
        let queued = self.by_part.iter().flatten().copied().fold(queued, u64::min);
        let wait = Duration::from_nanos(queued / PARTS_OF_LATENCY).min(LONGEST_WAIT);
        let replies_meanwhile = count as f64 * wait.div_duration_f64(period);
        Some(if replies_meanwhile >= 2.0 { wait } else { Duration::ZERO })
    }

    /// The latency that 90% of the replies exceed, if they have stood in a queue: 97% took twice
    /// what the server has shown it needs, and came in turn. Delays that merely vary reorder them.
    fn standing_queue(&self) -> Option<u64> {
        let mut latencies = self.latest.map(|(sent, began)| began.nanos_since(sent));
        let [lowest, low] =
            [3, 10].map(|rank| *latencies.select_nth_unstable(REPLIES * rank / 100).1);
        let out_of_turn = self.latest.windows(2).filter(|pair| pair[1].0 < pair[0].0).count();
        (lowest / 2 >= self.quickest && out_of_turn < REPLIES / 4).then_some(low)
    }
}

#[test]
fn the_wait_is_short_beside_the_quickest_step() {
    let wait = |rare_step_nanos| {
        let (mut gathering, at) =
            (Gathering::default(), |micros: u64| Moment::from_nanos(micros * 1000));
        gathering.note(at(0), at(50));
        (0..10_000).for_each(|number| gathering.note(at(number), at(number + 10_000)));
        gathering.note_parts([Some(1), None], rare_step_nanos);
        gathering.decide(at(100_000)).unwrap().as_micros()
    };
    assert_eq!([10_000_000, 1_000_000].map(wait), [500, 50]);
}
