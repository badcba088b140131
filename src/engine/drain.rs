//! Between a closed loop's warm-up and its measured time: waits for the last replies.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use super::collect::Report;
use super::lane::{Crew, Leash};
use super::timeline::{GRACE, NOTICE, POLL, Start, Timeline};
use crate::net::Moment;

/// Tells the others that this worker has drained when it is dropped, so also if the worker ends first.
pub struct Drained {
    start: Start,
    timeline: Arc<Timeline>,
    reports: Sender<Report>,
}

impl Drained {
    pub fn new(timeline: Arc<Timeline>, reports: Sender<Report>) -> Self {
        Self { start: timeline.start().expect("the run has begun"), timeline, reports }
    }
}

impl Drop for Drained {
    fn drop(&mut self) {
        self.timeline.note_drained(self.start);
        let _ = self.reports.send(Report::Drained);
    }
}

/// Opens the gate once every worker has drained. Requests that hang are given up, so that their
/// connections ask again and a server that starves them shows in the latency.
pub async fn drain(crew: &Crew, leashes: &[Rc<Leash>], drained: Drained) {
    let (start, timeline) = (drained.start, drained.timeline.clone());
    let patience = GRACE.max(start.warmed.since(start.load));
    crew.reactor.sleep_until(start.warmed).await;
    let (mut fewest, mut give_up) = (usize::MAX, Moment::NEVER);
    while fewest > 0 && Moment::now() < give_up {
        crew.reactor.sleep_until(Moment::now() + NOTICE).await;
        let in_flight = leashes.iter().filter(|leash| leash.in_flight.get().is_some()).count();
        if in_flight < fewest {
            (fewest, give_up) = (in_flight, Moment::now() + patience);
        }
    }
    leashes.iter().filter(|leash| leash.in_flight.get().is_some()).for_each(|leash| leash.pull());
    drop(drained);
    while timeline.measuring() == Moment::NEVER {
        crew.reactor.sleep_until(Moment::now() + POLL).await;
    }
    crew.reactor.sleep_until(timeline.measuring()).await;
    crew.recorder.borrow_mut().refresh(Moment::now());
    crew.gate.open();
}
