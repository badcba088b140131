//! The rows of `--log-requests`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use super::csv::as_text;
use super::units::json_name;
use crate::metrics::{Outcome, Row};

const COLUMNS: [&str; 7] = ["start_s", "latency_ms", "ttfb_ms", "status", "error", "bytes", "step"];

pub struct RequestLog<W: Write> {
    csv: csv::Writer<W>,
    steps: Vec<String>,
    /// The name of each outcome so far, which is its key in a result.
    errors: BTreeMap<Outcome, String>,
    record: csv::ByteRecord,
}

impl<W: Write> RequestLog<W> {
    pub fn new(out: W, steps: &[String]) -> io::Result<Self> {
        let mut csv = csv::WriterBuilder::new().buffer_capacity(256 << 10).from_writer(out);
        csv.write_record(COLUMNS)?;
        let (steps, (errors, record)) = (steps.iter().map(|it| as_text(it)), Default::default());
        Ok(Self { csv, steps: steps.collect(), errors, record })
    }

    pub fn write(&mut self, rows: &[Row]) -> io::Result<()> {
        let Self { csv, steps, errors, record } = self;
        let (mut number, mut digits) = (itoa::Buffer::new(), [0; 24]);
        for row in rows {
            record.clear();
            for (time, decimals) in [(Some(row.start), 6), (Some(row.latency), 3), (row.ttfb, 3)] {
                record.push_field(time.map_or(b"", |time| micros(time, decimals, &mut digits)));
            }
            record.push_field(row.status.map_or("", |status| number.format(status)).as_bytes());
            record.push_field(
                errors.entry(row.outcome).or_insert_with(|| error(row.outcome)).as_bytes(),
            );
            record.push_field(number.format(row.bytes).as_bytes());
            record.push_field(
                row.step.and_then(|it| steps.get(it as usize)).map_or(b"", |it| it.as_bytes()),
            );
            csv.write_byte_record(record)?;
        }
        csv.flush()
    }
}

fn error(outcome: Outcome) -> String {
    match outcome {
        Outcome::Ok => String::new(),
        Outcome::Unfinished => "unfinished".into(),
        Outcome::NotOk(reason) => json_name(reason),
        Outcome::Failed(cause) => json_name(cause),
    }
}

/// Whole microseconds with a point before the last `decimals` digits. Formatting a float would take
/// longer than all the rest of a row.
fn micros(time: Duration, decimals: usize, buffer: &mut [u8; 24]) -> &[u8] {
    let (mut left, mut at) =
        (time.as_secs() * 1_000_000 + u64::from(time.subsec_micros()), buffer.len());
    let point = buffer.len() - decimals - 1;
    while left > 0 || at >= point {
        at -= 1;
        if at == point {
            buffer[at] = b'.';
        } else {
            (buffer[at], left) = (b'0' + (left % 10) as u8, left / 10);
        }
    }
    &buffer[at..]
}
