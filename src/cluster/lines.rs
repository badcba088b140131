//! Reads a launcher's output as whole lines, each with the shard that printed it.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::sync::mpsc::Sender;

use regex::Regex;

pub const MPI_TAG: &str = r"\[[^\s\[\],]+,(\d+)\]<std(?:out|err)>: ?";

pub fn forward_lines(
    stream: impl Read + Send + 'static,
    tag: &str,
    sender: Sender<(Option<u64>, String)>,
) {
    let mut demultiplexer = Demultiplexer::new(tag);
    std::thread::spawn(move || {
        let mut lines = BufReader::new(stream).split(b'\n').map_while(Result::ok);
        lines.try_for_each(|line| sender.send(demultiplexer.take(&String::from_utf8_lossy(&line))))
    });
}

/// Sorts one stream of a launcher, which tags each piece with the rank that printed it.
/// Open MPI cuts lines anywhere, and another rank's piece may follow on the same line.
struct Demultiplexer {
    tag: Regex,
    unfinished: HashMap<u64, String>,
}

impl Demultiplexer {
    /// The first group of `tag` is the rank.
    fn new(tag: &str) -> Self {
        Self { tag: Regex::new(tag).expect("the pattern is valid"), unfinished: HashMap::new() }
    }

    /// Returns the line that this one ends, and its rank. `None` is the launcher's own.
    fn take(&mut self, line: &str) -> (Option<u64>, String) {
        let (mut writer, mut from) = (None, 0);
        for found in self.tag.captures_iter(line) {
            let tag = found.get_match();
            if let Some(rank) = writer {
                *self.unfinished.entry(rank).or_default() += &line[from..tag.start()];
            }
            (writer, from) = (found[1].parse().ok(), tag.end());
        }
        let begun = writer.and_then(|rank| self.unfinished.remove(&rank));
        (writer, begun.unwrap_or_default() + &line[from..])
    }
}

#[test]
fn pieces_of_lines_find_their_way_back_together() {
    let mut demultiplexer = Demultiplexer::new(MPI_TAG);
    let lines = [
        "[1,0]<stdout>:ab[1,1]<stdout>:x[1,0]<stdout>:c[1,2]<stdout>:whole",
        "mpirun noticed",
        "[prterun-a-7@1,1]<stdout>: y",
        "[1,0]<stdout>:d",
    ];
    let expected =
        [(Some(2), "whole"), (None, "mpirun noticed"), (Some(1), "xy"), (Some(0), "abcd")];
    assert_eq!(
        lines.map(|line| demultiplexer.take(line)),
        expected.map(|(by, line)| (by, line.into()))
    );
}
