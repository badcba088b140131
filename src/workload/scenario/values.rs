//! One user's values, and templates filled with them.

use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::shared::Shared;
use crate::message::IDLE_BUFFER_BYTES;
use crate::plan::{Escape, Piece, Placeholder, REDACTED, Template};

pub struct Values {
    /// Counted from 0.
    user: u64,
    iteration: u64,
    uniques: u64,
    pub random: Rng,
    pub variables: Vec<Option<Vec<u8>>>,
    /// Its row of each data file. A row is taken when it is first needed, so that none is passed
    /// over.
    rows: Vec<Option<usize>>,
    scratch: Vec<u8>,
}

impl Values {
    pub fn new(shared: &Shared, user: u64) -> Self {
        let mut values = Self {
            user,
            iteration: 0,
            uniques: 0,
            random: Rng::with_seed(shared.seed ^ Rng::with_seed(user).u64(..)),
            variables: Vec::new(),
            rows: vec![None; shared.scenario.data.len()],
            scratch: Vec::new(),
        };
        for variable in &shared.scenario.variables {
            let initial = variable.initial.as_ref().map(|template| values.filled(shared, template));
            values.variables.push(initial);
        }
        values
    }

    pub fn begin_iteration(&mut self, shared: &Shared) {
        self.iteration += 1;
        for (row, data) in self.rows.iter_mut().zip(&shared.scenario.data) {
            row.take_if(|_| data.per_iteration);
        }
    }

    pub fn are_set(&self, mut variables: impl Iterator<Item = usize>) -> bool {
        variables.all(|variable| self.variables[variable].is_some())
    }

    /// Those of its variables and cells that are secrets, and the environment's values.
    pub fn secrets(&self, shared: &Shared) -> Vec<Vec<u8>> {
        let variables = self.variables.iter().enumerate().filter_map(|(index, value)| {
            value.as_deref().filter(|_| shared.is_secret(&Placeholder::Variable(index)))
        });
        let cells = self.rows.iter().enumerate().flat_map(|(data, row)| {
            let rows = &shared.scenario.data[data].rows;
            (0..rows.columns().len())
                .filter(move |&column| shared.is_secret(&Placeholder::Column { data, column }))
                .filter_map(move |column| Some(rows.cell((*row)?, column)))
        });
        let environment = shared.scenario.environment.values().map(|it| it.as_encoded_bytes());
        variables.chain(cells).chain(environment).map(Vec::from).collect()
    }

    pub fn filled(&mut self, shared: &Shared, template: &Template) -> Vec<u8> {
        let mut out = Vec::new();
        self.fill(shared, template, &mut out, None);
        out
    }

    /// Appends to `out`, and the same without its secrets to `masked`.
    pub fn fill(
        &mut self,
        shared: &Shared,
        template: &Template,
        out: &mut Vec<u8>,
        mut masked: Option<&mut Vec<u8>>,
    ) {
        for piece in &template.0 {
            let start = out.len();
            match piece {
                Piece::Text(text) => out.extend_from_slice(text),
                Piece::Placeholder(placeholder, escape) => {
                    self.write(shared, placeholder, *escape, out)
                }
            }
            if let Some(masked) = &mut masked {
                let is_secret = matches!(piece, Piece::Placeholder(placeholder, _) if shared.is_secret(placeholder));
                masked.extend_from_slice(if is_secret {
                    REDACTED.as_bytes()
                } else {
                    &out[start..]
                });
            }
        }
    }

    fn write(
        &mut self,
        shared: &Shared,
        placeholder: &Placeholder,
        escape: Escape,
        out: &mut Vec<u8>,
    ) {
        let mut number = itoa::Buffer::new();
        self.scratch.clear();
        let value = match *placeholder {
            Placeholder::Variable(index) => {
                self.variables[index].as_deref().expect("a step waits for its variables")
            }
            Placeholder::Column { data, column } => {
                shared.scenario.data[data].rows.cell(self.row(shared, data), column)
            }
            Placeholder::Environment(ref value) => value,
            Placeholder::User => number.format(self.user + 1).as_bytes(),
            Placeholder::Iteration => number.format(self.iteration).as_bytes(),
            Placeholder::Random(low, high) => number.format(self.random.i64(low..=high)).as_bytes(),
            Placeholder::RandomText(length) => {
                self.scratch.extend((0..length).map(|_| self.random.alphanumeric() as u8));
                &self.scratch
            }
            Placeholder::Unique => {
                self.uniques += 1;
                write!(self.scratch, "{:x}-{}-{}", shared.seed, self.user + 1, self.uniques)
                    .expect("a vector takes every write");
                &self.scratch
            }
            Placeholder::Uuid => {
                let uuid = uuid::Builder::from_random_bytes(self.random.u128(..).to_le_bytes())
                    .into_uuid();
                self.scratch.extend_from_slice(
                    uuid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes(),
                );
                &self.scratch
            }
        };
        if let Some(mut transcript) = shared.transcript()
            && shared.is_secret(placeholder)
        {
            // A variable is a secret as soon as a body holds it, even if it is a small id.
            transcript.mask.add(value, !matches!(placeholder, Placeholder::Variable(_)));
        }
        escape.write(value, out);
        if self.scratch.capacity() > IDLE_BUFFER_BYTES {
            self.scratch = Vec::new();
        }
    }

    /// After the last row comes the first again.
    fn row(&mut self, shared: &Shared, index: usize) -> usize {
        let data = &shared.scenario.data[index];
        let count = data.rows.count() as u64;
        *self.rows[index].get_or_insert_with(|| {
            if !data.per_iteration {
                shared.rows_taken[index].fetch_max(self.user + 1, Relaxed);
            }
            (match (data.per_iteration, data.random) {
                (false, false) => self.user % count,
                (false, true) => shuffled(self.user, count, shared.common_seed ^ index as u64),
                (true, false) => {
                    shared.shard.row(shared.rows_taken[index].fetch_add(1, Relaxed), count)
                }
                (true, true) => {
                    shared.shard.row(self.random.u64(..shared.shard.share(count).max(1)), count)
                }
            }) as usize
        })
    }
}

/// A place in a seeded order of `0..count`, so that no two users share a row while rows last.
fn shuffled(position: u64, count: u64, seed: u64) -> u64 {
    // Each round is one-to-one on numbers of this many bits. Those past `count` go round again.
    let bits = count.next_power_of_two().ilog2();
    let mask = (1 << bits) - 1;
    let mut place = position % count;
    loop {
        let mut keys = Rng::with_seed(seed);
        for _ in 0..3 {
            place = place.wrapping_mul(keys.u64(..) | 1).wrapping_add(keys.u64(..)) & mask;
            place ^= place >> (bits / 2 + 1);
        }
        if place < count {
            return place;
        }
    }
}

#[test]
fn a_shuffle_gives_every_row_once() {
    for count in [1, 2, 3, 64, 1000] {
        let mut rows: Vec<u64> = (0..count).map(|user| shuffled(user, count, 9)).collect();
        assert!(count < 64 || !rows.is_sorted());
        rows.sort();
        assert_eq!(rows, Vec::from_iter(0..count));
    }
}
