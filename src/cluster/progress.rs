//! Tells an observer how far a run is. Shards report only at their end, so this goes by the clock.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use crate::engine::Event;
use crate::plan::Plan;

pub struct Progress<'a> {
    observer: &'a mut dyn FnMut(Event<'_>),
    /// Each with its time after the start, if that is known.
    ahead: VecDeque<(Event<'static>, Option<Duration>)>,
}

impl<'a> Progress<'a> {
    pub fn new(plan: &Plan, observer: &'a mut dyn FnMut(Event<'_>)) -> Self {
        let ahead = [
            (Event::Starting, Some(Duration::ZERO)),
            (Event::Measuring, Some(plan.warmup)),
            (Event::Measured, plan.time_limit().map(|limit| plan.warmup + limit)),
        ];
        Self { observer, ahead: ahead.into() }
    }

    /// Tells what has come to pass in a run that starts at `start`.
    pub fn advance(&mut self, start: SystemTime) {
        let Ok(elapsed) = start.elapsed() else { return };
        while let Some((event, _)) =
            self.ahead.pop_front_if(|(_, at)| at.is_some_and(|at| at <= elapsed))
        {
            (self.observer)(event);
        }
    }

    pub fn finish(&mut self) {
        self.ahead.drain(..).for_each(|(event, _)| (self.observer)(event));
    }
}
