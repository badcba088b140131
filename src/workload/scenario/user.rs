//! Which step a virtual user takes next.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::request::{self, Request};
use super::values::Values;
use super::{Shared, checks, dry_run};
use crate::message::{Batch, Reply};
use crate::metrics::{Cause, Rejection};
use crate::workload::user::{Action, User};

/// The limit of the Fetch standard.
const MOST_REDIRECTS: u8 = 20;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

pub struct VirtualUser {
    shared: Arc<Shared>,
    values: Values,
    request: Request,
    /// The step that is in flight or comes next. `None` between iterations.
    step: Option<usize>,
    /// That step follows another of the same iteration.
    continues: bool,
    /// Redirects followed within this step. Above 0, `request` is ready to go.
    redirects: u8,
    pause: Duration,
    backoff: Duration,
    /// A dry run has reached its end.
    halted: bool,
    /// It has yet to wait for its turn to begin, which `pause` holds.
    is_new: bool,
    renewal: Option<Box<Renewal>>,
    /// The step in the loop has been refused, and gets one more try after a renewal.
    is_repeat: bool,
}

/// The `once` steps that renew on this status are being taken again.
struct Renewal {
    status: u16,
    /// The step that got the status.
    refused: usize,
    /// The step to go on with.
    resume: Option<usize>,
}

impl VirtualUser {
    pub fn new(shared: Arc<Shared>, number: u64) -> Self {
        // Multiples of the golden ratio cover 0 to 1 evenly, however many of them are taken.
        let place = (number as f64 * (5f64.sqrt() - 1.0) / 2.0).fract();
        Self {
            values: Values::new(&shared, number),
            request: Request::default(),
            step: shared.scenario.steps[0].once.then_some(0),
            continues: false,
            redirects: 0,
            pause: shared.stagger.mul_f64(place),
            backoff: Duration::ZERO,
            halted: false,
            is_new: true,
            renewal: None,
            is_repeat: false,
            shared,
        }
    }

    /// The first step of the loop, or one drawn by weight. `None` if all steps run once.
    fn begin_iteration(&mut self) -> Option<usize> {
        self.values.begin_iteration(&self.shared);
        let steps = &self.shared.scenario.steps;
        let first = steps.iter().position(|step| !step.once)?;
        if steps[first].weight.is_none() {
            return Some(first);
        }
        let fraction = self.values.random.f64();
        let candidates = || {
            (first..steps.len())
                .filter(|index| self.values.are_set(steps[*index].needs.iter().copied()))
        };
        if self.shared.transcript.is_some() {
            return candidates().find(|index| !dry_run::has_sent(&self.shared, &steps[*index]));
        }
        let weight = |index: usize| steps[index].weight.unwrap_or_default();
        let mut point = fraction * candidates().map(weight).sum::<f64>();
        let drawn = candidates().find(|index| {
            point -= weight(*index);
            point < 0.0
        });
        drawn.or_else(|| candidates().next_back())
    }

    /// Moves on from the step in flight, whose last reply had `status`.
    fn conclude(&mut self, passed: bool, status: Option<u16>) {
        let index = self.step.expect("a step is in flight");
        let steps = &self.shared.scenario.steps;
        let (step, following) = (&steps[index], steps.get(index + 1));
        let renews_on = |status, mut among: Range<usize>| {
            among.find(|index| steps[*index].renew_on.contains(&status))
        };
        let mut to_renew = status.and_then(|status| Some((renews_on(status, 0..index)?, status)));
        let random = &mut self.values.random;
        self.redirects = 0;
        self.request.clear();
        if step.once && !passed {
            // The pause is jittered, so that users who failed together do not come back together.
            self.backoff = (2 * self.backoff).clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
            self.pause = self.backoff.mul_f64(0.5 + random.f64() / 2.0);
        } else if let Some(renewal) = self.renewal.take() {
            let next = renews_on(renewal.status, index + 1..renewal.refused);
            (self.step, to_renew) = (next.or(renewal.resume), None);
            (self.continues, self.renewal) = (self.step.is_some(), next.map(|_| renewal));
        } else if !passed && to_renew.is_some() && !self.is_repeat {
            (self.is_repeat, self.continues) = (true, true);
        } else {
            let (least, most) = (*step.think.start(), *step.think.end());
            (self.backoff, self.is_repeat) = (Duration::ZERO, false);
            self.pause =
                if least == most { least } else { least + (most - least).mul_f64(random.f64()) };
            self.continues = passed
                && following.is_some_and(|next| next.once == step.once && next.weight.is_none());
            self.step = self.continues.then_some(index + 1);
        }
        if self.shared.transcript.is_some() {
            self.pause = Duration::ZERO;
            self.halted = !passed || (following.is_none() && step.weight.is_none());
        } else if let Some((first, status)) = to_renew {
            let resume = self.step.replace(first);
            self.renewal
                .get_or_insert_with(|| Box::new(Renewal { status, refused: index, resume }));
        }
    }
}

impl User for VirtualUser {
    fn secrets(&self) -> Vec<Vec<u8>> {
        self.values.secrets(&self.shared)
    }

    fn next(&mut self) -> Action {
        if self.step.is_none() && !self.halted {
            self.step = self.begin_iteration();
        }
        let is_new = std::mem::take(&mut self.is_new);
        match std::mem::take(&mut self.pause) {
            _ if self.halted || self.step.is_none() => Action::Done,
            Duration::ZERO => Action::Send { continues: self.continues || self.redirects > 0 },
            pause if is_new => Action::Wait(pause),
            pause => Action::Sleep(pause),
        }
    }

    fn requests(&mut self) -> Option<Rc<Batch>> {
        let (shared, index) = (&*self.shared, self.step?);
        let step = &shared.scenario.steps[index];
        let mut masked_path =
            shared.transcript.as_ref().filter(|_| self.redirects == 0).map(|_| Vec::new());
        if self.redirects == 0 {
            self.request.fill(shared, step, &mut self.values, masked_path.as_mut());
        }
        let batch = self.request.batch(shared, step, index);
        dry_run::note_request(shared, step, &batch, masked_path);
        Some(Rc::new(batch))
    }

    fn judge(&mut self, reply: &Reply) -> Result<(), Rejection> {
        let shared = &*self.shared;
        let step = &shared.scenario.steps[self.step.expect("a step is in flight")];
        self.request.store_cookies(shared, reply);
        let is_redirect = step.follows_redirects && request::is_redirect(reply);
        let verdict = match is_redirect {
            true if self.redirects == MOST_REDIRECTS => Err(Rejection::Redirect),
            true => self.request.redirect(shared, step, &mut self.values, reply),
            false => checks::check(shared, step, reply, &mut self.values, |name| {
                self.request.cookie(shared, name)
            }),
        };
        dry_run::note_reply(
            shared,
            reply,
            verdict,
            (!is_redirect && verdict.is_ok()).then_some((step, &self.values)),
        );
        if is_redirect && verdict.is_ok() {
            self.redirects += 1
        } else {
            self.conclude(verdict.is_ok(), Some(reply.status))
        }
        verdict
    }

    fn failed(&mut self, cause: Cause) {
        dry_run::note_failure(&self.shared, cause);
        self.conclude(false, None);
    }
}
