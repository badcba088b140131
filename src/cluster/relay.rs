//! Tells an observer how far a run is. The phases go by the clock, and the seconds come from the shards.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use super::collector::Collector;
use crate::plan::Plan;
use crate::run::Event;

pub struct EventRelay<'a> {
    observer: &'a mut dyn FnMut(Event<'_>),
    /// Each event has its time after the start, if that is known.
    ahead: VecDeque<(Event<'static>, Option<Duration>)>,
    seconds_told: usize,
}

impl<'a> EventRelay<'a> {
    pub fn new(plan: &Plan, observer: &'a mut dyn FnMut(Event<'_>)) -> Self {
        let ahead = [
            (Event::Starting, Some(Duration::ZERO)),
            (Event::Measuring, Some(plan.warmup)),
            (Event::Measured, plan.length()),
        ];
        Self { observer, ahead: ahead.into(), seconds_told: 0 }
    }

    /// Tells the phases that have begun in a run that starts at `start`.
    pub fn advance(&mut self, start: SystemTime) {
        let Ok(elapsed) = start.elapsed() else { return };
        while let Some((event, _)) =
            self.ahead.pop_front_if(|(_, at)| at.is_some_and(|at| at <= elapsed))
        {
            (self.observer)(event);
        }
    }

    /// Tells the seconds that are whole, each once, even if a log is read a second time.
    pub fn tell_seconds(&mut self, collector: &mut Collector) {
        while let Some((index, second)) = collector.next_second() {
            // A shard whose clock is ahead can report before measuring has begun here.
            let before_end = self.ahead.len().saturating_sub(1);
            self.ahead.drain(..before_end).for_each(|(event, _)| (self.observer)(event));
            if index == self.seconds_told {
                self.seconds_told += 1;
                (self.observer)(Event::Snapshot(&second));
                (self.observer)(Event::Interval(&(&second).into()));
            }
        }
    }

    pub fn finish(&mut self) {
        self.ahead.drain(..).for_each(|(event, _)| (self.observer)(event));
    }
}
