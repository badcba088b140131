//! When each request is due: a pure function of its number. No clock is read here.

use std::time::Duration;

use crate::plan::{Arrivals, Rate, Shard};

/// Poisson arrivals are drawn in blocks of this many, each stretched to its exact mean length. So
/// any request's time is found without drawing all before it, and the mean rate does not drift.
const BLOCK: u64 = 1024;

pub struct Schedule {
    /// Requests a second at time zero, and the change of that per second.
    rate: f64,
    slope: f64,
    poisson: Option<Poisson>,
    /// Whose requests are numbered, and how many it is dealt at a time.
    shard: Shard,
    batch: u64,
    /// The whole run's count of requests. Its end is every shard's end.
    total: u64,
}

impl Schedule {
    /// A ramp reaches its end after `length`.
    pub fn new(rate: Rate, length: Option<Duration>, arrivals: Arrivals, seed: u64) -> Self {
        Self {
            rate: rate.start(),
            slope: length.map_or(0.0, |length| (rate.end() - rate.start()) / length.as_secs_f64()),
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
    pub fn dealt_to(self, shard: Shard, batch: u64, total: Option<u64>) -> Self {
        let total = total.filter(|_| shard != Shard::WHOLE).unwrap_or(u64::MAX);
        Self { shard, batch, total, ..self }
    }

    /// When request `number`, counted from 0, is due. [`Duration::MAX`] means never.
    pub fn due(&mut self, number: u64) -> Duration {
        let number = self.shard.number_in_batches(number, self.batch).min(self.total);
        let position =
            self.poisson.as_mut().map_or(number as f64, |poisson| poisson.position(number));
        if position == 0.0 {
            return Duration::ZERO;
        }
        // Solves rate·t + slope·t²/2 = position, in the form that also holds for a slope of 0.
        let root = (self.rate * self.rate + 2.0 * self.slope * position).sqrt();
        Duration::try_from_secs_f64(2.0 * position / (self.rate + root)).unwrap_or(Duration::MAX)
    }

    /// Requests a second at `time`.
    pub fn rate_at(&self, time: Duration) -> f64 {
        (self.rate + self.slope * time.as_secs_f64()) / self.shard.count() as f64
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
        Schedule::new(rate.parse().unwrap(), Some(TEN_SECONDS), arrivals, seed)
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
