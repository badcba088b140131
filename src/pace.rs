//! When each request is due: a pure function of its number. No clock is read here.

use std::time::Duration;

use crate::plan::{Arrivals, Plan, Profile, Rate, Shard};

/// Poisson arrivals are drawn in blocks of this many, each stretched to its exact mean length. So
/// any request's time is found without drawing all before it, and the mean rate does not drift.
const BLOCK: u64 = 1024;

pub struct Schedule {
    rate: Profile,
    poisson: Option<Poisson>,
    /// The shard whose requests are numbered. It is dealt `batch` of them at a time.
    shard: Shard,
    batch: u64,
    /// The whole run's count of requests. Its end is every shard's end.
    total: u64,
}

impl Schedule {
    /// This machine's schedule for the measured time, if the plan has a rate.
    pub fn measured(plan: &Plan) -> Option<Self> {
        let whole = Self::new(plan.rate_profile()?, plan.arrivals, plan.common_seed);
        Some(whole.dealt_to(plan.part(), plan.pipeline as u64, plan.requests))
    }

    /// The warm-up holds the starting rate, so a ramp from zero has none.
    pub fn warmup(plan: &Plan) -> Option<Self> {
        let rate = Rate::steady(plan.rate_profile()?.at(0.0)).ok()?;
        let whole = Self::new(Profile::of_rate(rate, None), plan.arrivals, !plan.common_seed);
        Some(whole.dealt_to(plan.part(), plan.pipeline as u64, None))
    }

    fn new(rate: Profile, arrivals: Arrivals, seed: u64) -> Self {
        Self {
            rate,
            poisson: (arrivals == Arrivals::Poisson).then(|| Poisson {
                seed,
                block: None,
                offsets: Vec::new(),
            }),
            shard: Shard::WHOLE,
            batch: 1,
            total: u64::MAX,
        }
    }

    /// One shard's part of this schedule: its request k is request k·N + I of the whole, so that
    /// the shards take turns.
    fn dealt_to(self, shard: Shard, batch: u64, total: Option<u64>) -> Self {
        let total = total.filter(|_| shard != Shard::WHOLE).unwrap_or(u64::MAX);
        Self { shard, batch, total, ..self }
    }

    /// When request `number`, counted from 0, is due. [`Duration::MAX`] means never.
    pub fn due(&mut self, number: u64) -> Duration {
        let number = self.shard.number_in_batches(number, self.batch).min(self.total);
        let position =
            self.poisson.as_mut().map_or(number as f64, |poisson| poisson.position(number));
        Duration::try_from_secs_f64(self.rate.time_of_area(position)).unwrap_or(Duration::MAX)
    }

    /// Requests a second at `time`.
    pub fn rate_at(&self, time: Duration) -> f64 {
        self.rate.at(time.as_secs_f64()) / self.shard.count() as f64
    }

    /// How many requests are due before `time`.
    pub fn due_before(&mut self, time: Duration) -> u64 {
        let (mut low, mut high) = (0, 1 << 53);
        while low < high {
            let middle = low + (high - low) / 2;
            if self.due(middle) < time { low = middle + 1 } else { high = middle }
        }
        low
    }
}

struct Poisson {
    seed: u64,
    /// The block that `offsets` caches.
    block: Option<u64>,
    offsets: Vec<f64>,
}

impl Poisson {
    /// The arrival time of request `number` at one request per unit of time.
    fn position(&mut self, number: u64) -> f64 {
        let block = number / BLOCK;
        if self.block.replace(block) != Some(block) {
            let mut random =
                fastrand::Rng::with_seed(self.seed ^ fastrand::Rng::with_seed(block).u64(..));
            let mut total = 0.0;
            self.offsets.clear();
            for _ in 0..BLOCK {
                self.offsets.push(total);
                total -= (1.0 - random.f64()).ln();
            }
            self.offsets.iter_mut().for_each(|offset| *offset *= BLOCK as f64 / total);
        }
        (block * BLOCK) as f64 + self.offsets[(number % BLOCK) as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEN_SECONDS: Duration = Duration::from_secs(10);

    fn schedule(rate: &str, arrivals: Arrivals, seed: u64) -> Schedule {
        Schedule::new(Profile::of_rate(rate.parse().unwrap(), Some(TEN_SECONDS)), arrivals, seed)
    }

    #[test]
    fn a_steady_rate_has_equal_gaps() {
        let mut five = schedule("5", Arrivals::Even, 0);
        for number in [0, 1, 2, 49, 1_000_000] {
            assert_eq!(five.due(number), Duration::from_millis(200 * number));
        }
        assert_eq!(schedule("0.25", Arrivals::Even, 0).due(3), Duration::from_secs(12));
        assert_eq!(schedule("200", Arrivals::Even, 0).due_before(Duration::from_secs(5)), 1000);
    }

    #[test]
    fn a_ramp_sends_the_area_under_its_line() {
        for (rate, first_half, whole) in [
            ("100..500", 1000, 3000),
            ("500..100", 2000, 3000),
            ("0..80", 100, 400),
            ("80..0", 300, 400),
        ] {
            let mut ramp = schedule(rate, Arrivals::Even, 0);
            assert_eq!(
                (ramp.due_before(TEN_SECONDS / 2), ramp.due_before(TEN_SECONDS)),
                (first_half, whole),
                "{rate}"
            );
        }
    }

    #[test]
    fn shards_take_turns_on_the_whole_schedule() {
        for (rate, arrivals) in [("50", Arrivals::Even), ("0..90", Arrivals::Poisson)] {
            let mut whole = schedule(rate, arrivals, 5);
            let mut due = 0;
            for index in 0..3 {
                let shard = Shard::new(index, 3).unwrap();
                let mut part = schedule(rate, arrivals, 5).dealt_to(shard, 1, None);
                assert!((0..100).all(|own| part.due(own) == whole.due(3 * own + index)));
                due += part.due_before(TEN_SECONDS);
            }
            assert_eq!(due, whole.due_before(TEN_SECONDS));
        }
    }

    #[test]
    fn poisson_gaps_are_exponential() {
        let mut poisson = schedule("1", Arrivals::Poisson, 7);
        let times: Vec<f64> =
            (0..=50_000).map(|number| poisson.due(number).as_secs_f64()).collect();
        let gaps: Vec<f64> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        assert!(gaps.iter().all(|gap| *gap >= 0.0));
        for length in [0.1, 0.5, 1.0, 3.0] {
            let longer =
                gaps.iter().filter(|gap| **gap > length).count() as f64 / gaps.len() as f64;
            assert!(
                (longer - f64::exp(-length)).abs() < 0.01,
                "{longer} of the gaps are over {length}"
            );
        }
    }

    #[test]
    fn a_seed_fixes_every_time_whatever_the_order_of_asking() {
        let times = |seed, numbers: [u64; 3]| {
            let mut poisson = schedule("100", Arrivals::Poisson, seed);
            let mut times = numbers.map(|number| poisson.due(number));
            times.sort();
            times
        };
        assert_eq!(times(1, [3, 5000, 70]), times(1, [5000, 70, 3]));
        assert_ne!(times(1, [3, 5000, 70]), times(2, [3, 5000, 70]));
    }
}
