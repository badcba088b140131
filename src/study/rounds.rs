//! Adds rounds to a sweep where they are still needed, until its goal is met or its budget spent.
//!
//! The rows of one case and load level are a group, and take turns within each round. The open
//! group that has had the least time goes next: it gets a few rounds, and is then looked at again.
//! Before that, all get their fewest rounds one by one, so that a tight budget leaves none out.

use std::collections::HashSet;
use std::time::Duration;

use super::design::MAX_RUNS;
use super::lengths::{self, LONGEST_SHORT, RESPONSE_TIMES, WARMUPS};
use super::run_rules::default_warmup;
use super::runs::{Runs, time_of};
use super::{Slot, Study, StudyError};
use crate::analysis::{self, LEAST_ROUNDS, group_by, has};
use crate::plan::Plan;
use crate::results::{Goal, Record, RunResult, Sample, StudyRun, Turn, WarningCode};

/// A pilot run warms a server before its short runs, and shows how short they may be.
const FIRST_PILOT: Duration = Duration::from_secs(6);
/// The same at each further load level.
const LATER_PILOT: Duration = Duration::from_secs(2);
/// Runs that must be this long leave no time for a pilot.
const TOO_SLOW_FOR_A_PILOT: Duration = Duration::from_secs(8);
/// A slow server gets fewer rounds rather than runs of fewer response times, whose count says little.
const LEAST_RESPONSE_TIMES: u32 = 10;
/// The most of a row's time that its pilot takes.
const PILOT_SHARE: f64 = 0.3;
/// A large budget gets longer runs rather than more than about this many for each row.
const MOST_ROUNDS: u32 = 500;
/// Each row is measured for at least this long between two looks at its short runs.
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
/// How often a short run is made again if throng was paused in it.
const RETRIES: usize = 2;

struct Row<'a> {
    slot: Slot<'a>,
    plan: Plan,
    /// The least warm-up of a run whose length is chosen. With `--warmup`, the only one.
    warmup: Duration,
    has_given_warmup: bool,
    is_open: bool,
}

impl Row<'_> {
    fn set_length(&mut self, length: Duration) {
        self.plan.duration = Some(Duration::from_millis(length.as_millis().max(1) as u64));
        if !self.has_given_warmup {
            self.plan.warmup = default_warmup(&self.plan).max(self.warmup);
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Length {
    Given,
    /// throng has yet to choose it.
    Open,
    Long,
    Short,
}

struct Group<'a> {
    /// The baseline first.
    rows: Vec<Row<'a>>,
    length: Length,
    next_round: usize,
    spent: Duration,
    /// What its last round took.
    last_round: Option<Duration>,
}

impl Group<'_> {
    fn holds(&self, run: &StudyRun) -> bool {
        self.rows.iter().any(|row| row.slot.is_of(run))
    }

    fn round_time(&self) -> Duration {
        let open = self.rows.iter().filter(|row| row.is_open);
        self.last_round.unwrap_or_else(|| open.filter_map(|row| row.plan.length()).sum())
    }

    fn set_length(&mut self, length: Duration, kind: Length) {
        self.rows.iter_mut().for_each(|row| row.set_length(length));
        (self.length, self.last_round) = (kind, None);
    }

    fn close(&mut self) {
        self.rows.iter_mut().for_each(|row| row.is_open = false);
    }
}

pub struct Rounds<'a, 'b, 'c> {
    study: &'a Study,
    runs: &'c mut Runs<'a, 'b>,
    precision: Option<f64>,
    budget: Duration,
    /// The budget over the number of rows.
    share: Duration,
    /// The targets and cases that have had a pilot run.
    warmed: HashSet<(&'a str, &'a str)>,
}

impl<'a, 'b, 'c> Rounds<'a, 'b, 'c> {
    /// `points` are the study's rows, in the order of its first round.
    pub fn add(
        study: &'a Study,
        points: &[Slot<'a>],
        goal: Goal,
        runs: &'c mut Runs<'a, 'b>,
    ) -> Result<(), StudyError> {
        let budget = Duration::try_from_secs_f64(goal.budget_s).unwrap_or(Duration::MAX);
        let (share, warmed) = (budget / points.len() as u32, HashSet::new());
        let mut rounds = Self { study, runs, precision: goal.precision, budget, share, warmed };
        let groups = group_by(points, |slot| (&slot.case.name, slot.level().key()));
        let mut groups =
            groups.iter().map(|slots| rounds.group(slots)).collect::<Result<Vec<_>, _>>()?;
        let open = groups.iter().flat_map(|group| &group.rows).filter(|row| row.is_open);
        if rounds.runs.spent() + lengths::SHORTEST < budget {
            open.clone().try_for_each(|row| rounds.runs.check_target(&row.slot, &row.plan))?;
        }
        while let Some(group) =
            (groups.iter_mut()).filter(|group| group.rows.iter().any(|row| row.is_open)).min_by_key(
                |group| (group.next_round.min(LEAST_ROUNDS), group.spent / group.rows.len() as u32),
            )
        {
            let before = rounds.runs.spent();
            match group.length {
                Length::Open => rounds.choose_length(group)?,
                _ => rounds.add_some(group)?,
            }
            group.spent += rounds.runs.spent() - before;
        }
        Ok(())
    }

    fn group(&mut self, slots: &[&Slot<'a>]) -> Result<Group<'a>, StudyError> {
        let row = |slot: &&Slot<'a>| {
            let has_given_warmup = self.study.given_warmup(slot.target, slot.case).is_some();
            let plan = self.study.plan(slot)?;
            // A plan that has no warm-up must not get one.
            let has_given_warmup = has_given_warmup || plan.warmup.is_zero();
            let warmup = if has_given_warmup { plan.warmup } else { Duration::ZERO };
            Ok(Row { slot: **slot, plan, warmup, has_given_warmup, is_open: true })
        };
        let rows = slots.iter().map(row).collect::<Result<Vec<_>, StudyError>>()?;
        let is_open = rows.iter().all(|row| self.study.chooses_length(&row.plan));
        let length = if is_open { Length::Open } else { Length::Given };
        let mut group =
            Group { rows, length, next_round: 0, spent: Duration::ZERO, last_round: None };
        let saved = Vec::from_iter(self.runs.result.runs.iter().filter(|run| group.holds(run)));
        let last = |run: &&StudyRun| {
            Some(run.short_runs().last().map_or(run.turn.as_ref()?.round, |last| last.round))
        };
        group.next_round = saved.iter().filter_map(last).max().map_or(0, |last| last + 1);
        group.spent = time_of(saved);
        self.look(&mut group)?;
        Ok(group)
    }

    fn left(&self) -> Duration {
        self.budget.saturating_sub(self.runs.spent())
    }

    /// A default budget is that of three plain runs, and gives way if those take longer.
    fn has_time(&self, group: &Group, time: Duration) -> bool {
        /// This much of the budget is kept for writing the report.
        const RESERVE: Duration = Duration::from_millis(200);
        let owed = if self.study.budget.is_some() { 1 } else { LEAST_ROUNDS };
        group.next_round < owed
            || time + RESERVE <= self.left() && self.runs.result.runs_made() < MAX_RUNS
    }

    /// The longest runs that leave time for `rounds`, once a row has spent `spent`.
    /// Each run takes `overhead` besides its warm-up and its measured time.
    fn longest(&self, rounds: usize, spent: Duration, overhead: Duration) -> Duration {
        /// Probes and restarts take time too, and a given budget is a promise.
        const USABLE: f64 = 0.85;
        let with_warmup = self.share.saturating_sub(spent) / rounds as u32;
        let length = |with_warmup: Duration| with_warmup / (WARMUPS + 1) * WARMUPS;
        let length = match self.study.budget {
            // Runs that are shorter than their overhead would gain few rounds, and hold few replies.
            Some(_) => length(with_warmup.mul_f64(USABLE).saturating_sub(overhead)).max(overhead),
            None => length(with_warmup),
        };
        length.max(lengths::SHORTEST)
    }

    fn choose_length(&mut self, group: &mut Group<'a>) -> Result<(), StudyError> {
        let saved = self
            .runs
            .result
            .runs
            .iter()
            .rfind(|run| group.holds(run) && run.record.whole().is_some());
        let saved = saved.and_then(|run| {
            let length = Duration::try_from_secs_f64(run.record.whole()?.plan.duration_s?).ok()?;
            Some((length, if run.short_runs().is_empty() { Length::Long } else { Length::Short }))
        });
        let rows = group.rows.len() as u32;
        let is_ruled_out = (group.rows.iter()).any(|row| {
            lengths::rules_out_short_runs(row.slot.target, &self.study.targets, &row.plan)
        });
        let asked = group.rows.iter().filter(|_| !is_ruled_out);
        let at_rest = asked.map(|row| self.length_at_rest(&row.plan)).max().unwrap_or_default();
        let is_slow = at_rest >= TOO_SLOW_FOR_A_PILOT;
        if is_ruled_out || is_slow || matches!(saved, Some((_, Length::Long))) {
            // The end of the warm-up, that of the run and the probe after it each wait for a reply,
            // and so did the probes so far.
            let response = at_rest.div_f64(RESPONSE_TIMES);
            let waits = response * 3;
            let spent = if self.study.budget.is_some() { waits } else { Duration::ZERO };
            let least = (response * LEAST_RESPONSE_TIMES).min(self.longest(1, spent, waits));
            let most = self.longest(LEAST_ROUNDS, spent, waits).max(least);
            let length = at_rest.max(Plan::DEFAULT_DURATION).min(most);
            group.set_length(saved.map_or(length, |(length, _)| length), Length::Long);
            return Ok(());
        }
        let most = self.share.mul_f64(PILOT_SHARE);
        if !self.has_time(group, (FIRST_PILOT.min(most) + lengths::SHORTEST * 2) * rows) {
            group.close();
            return Ok(());
        }
        let (before, mut needed) = (self.runs.spent(), self.share / MOST_ROUNDS);
        let mut measured = Duration::ZERO;
        for row in &mut group.rows {
            let is_first = self.warmed.insert((&row.slot.target.name, &row.slot.case.name));
            let length = if is_first { FIRST_PILOT } else { LATER_PILOT }.min(most);
            needed = needed.max(self.pilot(row, length, rows as usize, group.next_round)?);
            measured += length;
        }
        let spent = self.runs.spent() - before;
        let overhead = spent.saturating_sub(measured) / rows;
        let length = needed.min(self.longest(LEAST_ROUNDS, spent / rows, overhead));
        let kind = if needed <= LONGEST_SHORT { Length::Short } else { Length::Long };
        let (length, kind) = saved.unwrap_or((length, kind));
        group.set_length(length, kind);
        Ok(())
    }

    /// The length that the server's quickest answer calls for. Its first ones may be cold.
    fn length_at_rest(&mut self, plan: &Plan) -> Duration {
        const PROBES: usize = 3;
        let mut quickest = Duration::MAX;
        for _ in 0..PROBES {
            let answer = self.runs.runner.probe(plan, Duration::from_secs(1));
            let latency_ms = answer.map_or(0.0, |answer| answer.map_or(1000.0, |it| it.latency_ms));
            quickest = quickest.min(Duration::from_secs_f64(RESPONSE_TIMES * latency_ms / 1000.0));
            if quickest < TOO_SLOW_FOR_A_PILOT {
                break;
            }
        }
        quickest
    }

    /// Gives the length that the row's runs need. The pilot itself is kept only if it died.
    fn pilot(
        &mut self,
        row: &mut Row<'a>,
        length: Duration,
        turns: usize,
        round: usize,
    ) -> Result<Duration, StudyError> {
        let plan = Plan { duration: Some(length), warmup: Duration::ZERO, ..row.plan.clone() };
        let before = self.runs.spent();
        let record = self.runs.make(&row.slot, &plan, Some(self.left()))?;
        let overhead = (self.runs.spent() - before).saturating_sub(length);
        match record.whole().filter(|run| !has(&run.warnings, WarningCode::TargetDied)) {
            Some(pilot) => {
                row.warmup = row.warmup.max(lengths::once_steps(&plan, pilot));
                let needed = lengths::needed(&plan, pilot, overhead, turns, self.precision);
                Ok(needed.unwrap_or(Plan::DEFAULT_DURATION).max(row.warmup * WARMUPS))
            }
            None => {
                self.runs.add(
                    &row.slot,
                    record,
                    Turn { round, chosen_length: true, ..Turn::default() },
                );
                Ok(Duration::ZERO)
            }
        }
    }

    /// A look costs more, and tells less that is new, the more rounds there are.
    fn add_some(&mut self, group: &mut Group<'a>) -> Result<(), StudyError> {
        let length = group.rows[0].plan.time_limit().filter(|_| group.length == Length::Short);
        let least =
            length.map_or(1, |length| BETWEEN_LOOKS.div_duration_f64(length).ceil() as usize);
        let until = match group.next_round {
            made @ ..LEAST_ROUNDS => made + 1,
            made if made < least => least,
            made => made + least.max(made / 5),
        };
        while group.next_round < until {
            if !self.has_time(group, group.round_time()) {
                group.close();
                return Ok(());
            }
            let before = self.runs.spent();
            let has_died = self.add_round(group)?;
            group.last_round = Some(self.runs.spent() - before);
            if has_died {
                return self.look(group);
            }
        }
        if until < least { Ok(()) } else { self.look(group) }
    }

    /// Tells whether a run died.
    fn add_round(&mut self, group: &mut Group<'a>) -> Result<bool, StudyError> {
        let (round, mut has_died) = (group.next_round, false);
        let mut rows = Vec::from_iter(group.rows.iter().filter(|row| row.is_open));
        let (count, is_short) = (rows.len(), group.length == Length::Short);
        match is_short {
            true if round % 2 == 1 => rows.reverse(),
            true => {}
            false => rows.rotate_left(round % count),
        }
        for Row { slot, plan, .. } in rows {
            let slot = Slot { repeat: round, ..*slot };
            let mut record = self.runs.make(&slot, plan, Some(self.left()))?;
            // A paused run says nothing of the server, and a short one is cheap to make again.
            for _ in 0..RETRIES {
                let had = |code| has(record.warnings(), code);
                let is_void = had(WarningCode::GeneratorPaused) && !had(WarningCode::TargetDied);
                if is_short && is_void && !self.left().is_zero() {
                    record = self.runs.make(&slot, plan, Some(self.left()))?;
                }
            }
            has_died |= record.whole().is_none();
            let mut turn =
                Turn { round, chosen_length: group.length != Length::Given, ..Turn::default() };
            if let (true, Record::Whole(run)) = (is_short, &mut record) {
                self.extend_over_waits(run);
                turn.short_runs.push(Sample::of(run, round));
            }
            self.runs.add(&slot, record, turn);
        }
        group.next_round += 1;
        Ok(has_died)
    }

    /// A pause or an outage can outlast a short run. The run then answers for all of it.
    fn extend_over_waits(&self, run: &mut RunResult) {
        let (overhang_s, waits) = (lengths::overhang_s(run), self.runs.runner.waits);
        run.elapsed_s += overhang_s;
        run.ok_per_sec = Some(run.requests.ok as f64 / run.elapsed_s);
        run.requests_per_sec = Some(run.requests.completed as f64 / run.elapsed_s);
        let within_s = run.stalls.longest_outage_ms.unwrap_or(0.0) / 1000.0;
        // One slow request can hold up the start, while a server that hangs is silent after it too.
        let before_s = if within_s > 0.0 { waits.before.as_secs_f64() } else { 0.0 };
        let silent_s = before_s + within_s + overhang_s + waits.after.as_secs_f64();
        run.stalls.longest_outage_ms = Some((silent_s * 10.0).floor() * 100.0);
        let message = format!(
            "for {silent_s:.1}s in and around a short run, requests were waiting or failing and none \
             was ok; see the server's log"
        );
        if !has(&run.warnings, WarningCode::Outage) {
            run.warnings.extend(analysis::as_outage(silent_s, run, message));
        }
    }

    /// Closes the rows that need no more rounds. If one target's work spills into another's short
    /// runs, the group starts afresh with long ones.
    fn look(&mut self, group: &mut Group<'a>) -> Result<(), StudyError> {
        analysis::sum_short_runs(&mut self.runs.result.runs)?;
        let all = &self.runs.result.runs;
        let own = |row: &Row| Vec::from_iter(all.iter().filter(|run| row.slot.is_of(run)));
        let rows: Vec<Vec<&StudyRun>> = group.rows.iter().map(own).collect();
        if rows.iter().any(Vec::is_empty) {
            return Ok(());
        }
        let look = analysis::look(&rows, self.precision, &self.study.max_regression)?;
        let spent = time_of(rows.iter().flatten().copied());
        let longest = self.longest(LEAST_ROUNDS, spent / rows.len() as u32, Duration::ZERO);
        let longest = longest.min(Plan::DEFAULT_DURATION);
        // Starting afresh must not wipe out a failure.
        let is_clean = (rows.iter().flatten()).all(|run| {
            run.record.errors().is_some_and(|(errors, _)| errors == 0)
                && !has(run.record.warnings(), WarningCode::Outage)
                && !has(run.record.warnings(), WarningCode::TargetDied)
        });
        if look.has_carry_over
            && is_clean
            && group.length == Length::Short
            && longest > LONGEST_SHORT
        {
            self.runs.discard(|run| group.holds(run));
            group.set_length(longest, Length::Long);
            group.next_round = 0;
            group.rows.iter_mut().for_each(|row| row.is_open = true);
        } else {
            group.rows.iter_mut().zip(look.open).for_each(|(row, is_open)| row.is_open = is_open);
        }
        Ok(())
    }
}
