//! Whether the server was answering, ten times a second. An outage is found from this.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How often a worker samples its rate and its activity.
pub const TICK: Duration = Duration::from_millis(100);

/// What happened within one [`TICK`]. Of several workers' ticks, the greatest is the run's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Tick {
    /// Nothing was asked of the server, or the worker was paused and cannot tell.
    Idle,
    /// Requests were in flight, and none ended.
    Waiting,
    /// Requests ended, and none of them was ok.
    Failing,
    /// A request was ok.
    Ok,
}

/// Consecutive ticks of the measured time.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Activity {
    /// The number of the first tick, counted from the start of measuring.
    first: usize,
    ticks: Vec<Tick>,
}

impl Activity {
    /// Notes what a worker saw in tick `number`.
    pub fn record(&mut self, number: usize, tick: Tick) {
        if self.ticks.is_empty() {
            self.first = number;
        }
        let earlier = self.first.saturating_sub(number);
        self.ticks.splice(..0, std::iter::repeat_n(Tick::Idle, earlier));
        self.first -= earlier;
        let place = number - self.first;
        self.ticks.resize(self.ticks.len().max(place + 1), Tick::Idle);
        self.ticks[place] = self.ticks[place].max(tick);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        (other.first..).zip(&other.ticks).for_each(|(number, tick)| self.record(number, *tick));
    }

    /// The longest time in which requests were waiting or failing, and none was ok.
    ///
    /// Idle ticks between two failures count, since a low rate or a backoff leaves such gaps.
    pub fn longest_outage(&self) -> Duration {
        let length = |ticks: &[Tick]| {
            let waits = ticks.split(|tick| *tick == Tick::Idle);
            let failures = ticks.iter().enumerate().filter(|(_, tick)| **tick == Tick::Failing);
            let places = || failures.clone().map(|(place, _)| place);
            let failing = places().next().zip(places().next_back());
            let failing = failing.map_or(0, |(first, last)| last + 1 - first);
            waits.map(<[Tick]>::len).fold(failing, usize::max)
        };
        TICK * self.ticks.split(|tick| *tick == Tick::Ok).map(length).max().unwrap_or(0) as u32
    }
}
