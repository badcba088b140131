//! What is said between `throng cluster` and a shard, and how it survives a launcher's pipes and logs.
//!
//! A message is gzipped JSON in base64. Gzip's checksum shows any byte that a launcher lost.

use std::io::Write;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::metrics::Snapshot;
use crate::results::RunResult;
use crate::run::RunError;

/// A launcher starts this hidden command for each shard.
pub const SHARD_COMMAND: &str = "cluster-shard";
/// A clock that is provably off by more would make shards look simultaneous that were not.
const CLOCK_TOLERANCE: Duration = Duration::from_millis(100);
/// A message is cut into lines that begin with the first of these, and one that begins with the second.
const MORE: &str = "@throng-more:";
const END: &str = "@throng-end:";
/// Slurm keeps a line whole only up to 1,024 bytes.
const LINE_LENGTH: usize = 900;

/// This goes to every shard, on a line of stdin after the order. The end of stdin means `Stop`.
#[derive(Serialize, Deserialize)]
pub enum Instruction {
    Start { at: SystemTime, sent: SystemTime },
    Stop,
}

/// A shard sends these on stdout.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// It has its files, and waits for the start.
    Ready {
        sent: SystemTime,
    },
    /// This is the measured second with this index.
    Second(usize, Box<Snapshot>),
    Done(Box<RunResult>),
    Failed {
        unreachable: bool,
        message: String,
    },
}

pub fn pack(message: &impl Serialize) -> Vec<u8> {
    let json = serde_json::to_vec(message).expect("every key is a string or a number");
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(&json).and_then(|()| packed.finish()).expect("a vector takes every write")
}

/// Returns `None` if it is damaged. The reason is dropped, because it might quote a secret.
pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Option<T> {
    serde_json::from_str(&std::io::read_to_string(GzDecoder::new(packed)).ok()?).ok()
}

pub fn to_line(message: &impl Serialize) -> String {
    BASE64_STANDARD.encode(pack(message)) + "\n"
}

pub fn from_line<T: DeserializeOwned>(line: &str) -> Option<T> {
    unpack(&from_base64(line)?)
}

pub fn from_base64(line: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(line.trim_end()).ok()
}

/// Names the file that holds one part of an order, where it comes in a volume.
pub fn part_name(part: usize) -> String {
    format!("order-{part}")
}

impl Message {
    /// Makes one write for each line, so that other output can fall only between lines.
    pub fn send(&self, out: &mut impl Write) -> std::io::Result<()> {
        let line = to_line(self);
        let mut rest = line.trim_end();
        while let Some((head, tail)) = rest.split_at_checked(LINE_LENGTH) {
            out.write_all(format!("{MORE}{head}\n").as_bytes())?;
            rest = tail;
        }
        out.write_all(format!("{END}{rest}\n").as_bytes())
    }
}

/// Picks the messages out of one shard's output.
#[derive(Default, Clone)]
pub struct Reassembler {
    pieces: String,
}

/// What a line held.
pub struct Parsed<'a> {
    /// What the shard, or its script, printed.
    pub text: &'a str,
    pub message: Option<Message>,
}

impl Reassembler {
    pub fn feed<'a>(&mut self, line: &'a str) -> Parsed<'a> {
        let line = line.trim_end();
        if let Some((text, piece)) = line.split_once(MORE) {
            self.pieces += piece;
            return Parsed { text, message: None };
        }
        let Some((text, piece)) = line.split_once(END) else {
            return Parsed { text: line, message: None };
        };
        let whole = std::mem::take(&mut self.pieces) + piece;
        // A log that was rotated can begin in the middle of a message, so damage is not yet a failure.
        let message = from_line(&whole);
        let damaged = "a message came back damaged: check the launcher's limit on output, and that it runs this version of throng";
        Parsed { text: if message.is_some() { text } else { damaged }, message }
    }
}

/// Finds the result in all that a shard printed, such as a pod's log.
pub fn result_in_log(log: &str) -> Option<RunResult> {
    let mut reassembler = Reassembler::default();
    log.lines().find_map(|line| match reassembler.feed(line).message? {
        Message::Done(result) => Some(*result),
        _ => None,
    })
}

/// A message cannot arrive before it was `sent`, unless a shard's clock is off in `direction`.
pub fn check_clock(sent: SystemTime, direction: &str) -> Result<(), RunError> {
    match sent.duration_since(SystemTime::now()) {
        Ok(skew) if skew > CLOCK_TOLERANCE => Err(RunError::setup(format!(
            "its clock is at least {:.1}s {direction} that of the machine that runs throng cluster: set both with NTP",
            skew.as_secs_f64()
        ))),
        _ => Ok(()),
    }
}

#[test]
fn a_message_from_the_future_shows_a_clock_that_is_off() {
    let (now, five) = (SystemTime::now(), Duration::from_secs(5));
    assert!(check_clock(now - five, "behind").is_ok());
    assert!(check_clock(now + five, "behind").unwrap_err().to_string().contains("s behind"));
}
