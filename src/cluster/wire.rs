//! What is said between `throng cluster` and a shard, and how it survives an engine's pipes and logs.
//!
//! A message is gzipped JSON in base64. Gzip's checksum shows any byte that an engine lost.

use std::io::Write;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::results::RunResult;

/// A report is cut into lines that begin with the first of these, and one that begins with the second.
const MORE: &str = "@throng-more:";
const END: &str = "@throng-end:";
/// Slurm keeps a line whole only up to 1,024 bytes.
const LINE: usize = 900;

/// To every shard, on a line of stdin after the order. The end of stdin means `Stop`.
#[derive(Serialize, Deserialize)]
pub enum Instruction {
    Start { at: SystemTime, sent: SystemTime },
    Stop,
}

/// From a shard, on stdout.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// It has its files, and waits for the start.
    Ready {
        sent: SystemTime,
    },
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

/// `None` if it is damaged. The reason is dropped, because it might quote a secret.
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

/// The file that holds one part of an order, where it comes in a volume.
pub fn part_name(part: usize) -> String {
    format!("order-{part}")
}

impl Report {
    /// One write a line, so that other output can fall only between lines.
    pub fn send(&self, out: &mut impl Write) -> std::io::Result<()> {
        let line = to_line(self);
        let mut rest = line.trim_end();
        while let Some((head, tail)) = rest.split_at_checked(LINE) {
            out.write_all(format!("{MORE}{head}\n").as_bytes())?;
            rest = tail;
        }
        out.write_all(format!("{END}{rest}\n").as_bytes())
    }
}

/// Picks the reports out of one shard's output.
#[derive(Default, Clone)]
pub struct Listener {
    pieces: String,
}

/// What a line held.
pub struct Heard<'a> {
    /// What the shard, or its script, printed.
    pub text: &'a str,
    pub report: Option<Report>,
}

impl Listener {
    pub fn hear<'a>(&mut self, line: &'a str) -> Heard<'a> {
        let line = line.trim_end();
        if let Some((text, piece)) = line.split_once(MORE) {
            self.pieces += piece;
            return Heard { text, report: None };
        }
        let Some((text, piece)) = line.split_once(END) else {
            return Heard { text: line, report: None };
        };
        let whole = std::mem::take(&mut self.pieces) + piece;
        let report = from_line(&whole).unwrap_or_else(|| Report::Failed {
            unreachable: false,
            message: "its result came back damaged: check the engine's limit on output, and that it runs this version of throng".into(),
        });
        Heard { text, report: Some(report) }
    }
}
