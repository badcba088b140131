//! Splits text into the tools' reports. Spacing and letter case carry no meaning here.

use indexmap::IndexSet;

use super::command::{COMMAND, Command};
use super::figures::{Reading, pattern};
use super::report::TextReport;
use super::{ab, hey, shb, vegeta, wrk};
use crate::results::{PartialRun, Tool};

const RATE: &str = r"requests/sec:\s*\d";

/// The landmarks of each tool's report, in the order that it prints them. Any may be missing.
/// A command begins a new report, and so does a landmark that does not come after the last.
const LANDMARKS: [(Tool, &str); 20] = [
    (Tool::Ab, r"this is apachebench"),
    (Tool::Ab, r"server software:"),
    (Tool::Ab, r"concurrency level:"),
    (Tool::Ab, r"complete requests:"),
    (Tool::Ab, r"requests per second:\s*\d"),
    (Tool::Wrk, wrk::SEVERAL_URLS),
    (Tool::Wrk, r"running \S+ test @"),
    (Tool::Wrk, r"\d+ threads and \d+ connections"),
    (Tool::Wrk, r"thread stats"),
    (Tool::Wrk, r"\d+ requests in \d"),
    (Tool::Wrk, RATE),
    (Tool::Hey, r"total: \S+ \S+\s+slowest:"),
    (Tool::Hey, RATE),
    (Tool::Oha, r"success rate: \S+\s+total: \S+ \S+\s+slowest:"),
    (Tool::Oha, RATE),
    (Tool::Shb, r"url: \S+\s+protocol: http/"),
    (Tool::Shb, r"requests: \d+ \(\d+ ok"),
    (Tool::Shb, RATE),
    (Tool::Vegeta, r"requests \[total, ?rate"),
    (Tool::Vegeta, r"status codes \[code:count\]"),
];

/// Each report's tool, first line and run. `hidden` is as for [`Command::run`].
pub fn runs(content: &str, hidden: &mut IndexSet<String>) -> Vec<(Tool, usize, Reading)> {
    let text: String = (content.lines())
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
        .collect();
    let starts = starts(&text);
    let ends = starts.iter().skip(1).map(|(start, ..)| *start).chain([text.len()]);
    let (mut runs, mut line, mut counted) = (Vec::new(), 1, 0);
    for (&(start, tool, ref command), end) in starts.iter().zip(ends) {
        (line, counted) = (line + text[counted..start].matches('\n').count(), start);
        let report = TextReport { text: &text[start..end], command: command.as_ref() };
        let run = report.command.map_or_else(|| PartialRun::new(tool), |it| it.run(hidden));
        let reading = match tool {
            Tool::Ab => ab::read(&report, run),
            Tool::Wrk | Tool::Wrk2 => wrk::read(&report, run),
            Tool::Hey | Tool::Oha => hey::read(&report, run),
            Tool::Shb => shb::read(&report, run),
            Tool::Vegeta => vegeta::read(&report, run),
            Tool::K6 | Tool::Throng => None,
        };
        runs.extend(reading.map(|reading| (tool, line, reading)));
    }
    wrk::mark_unknown_rates(runs.iter_mut().filter_map(|(.., reading)| reading.as_mut().ok()));
    runs
}

/// Where each report begins, its tool and its command.
fn starts(text: &str) -> Vec<(usize, Tool, Option<Command>)> {
    let any = pattern!(format!("{COMMAND}|({})", LANDMARKS.map(|(_, mark)| mark).join(")|(")));
    let mut marks = any.captures_iter(text).peekable();
    let mut starts: Vec<(usize, Tool, Option<Command>)> = Vec::new();
    // The landmarks from this one on may still follow in the current report.
    let mut next = 0;
    while let Some(found) = marks.next() {
        let start = found.get_match().start();
        let Some(mark) = found.iter().skip(1).position(|group| group.is_some()) else {
            let end = marks.peek().map_or(text.len(), |found| found.get_match().start());
            if let Some(command) = Command::parse(&text[start..end]) {
                starts.push((start, command.tool, Some(command)));
                next = 0;
            }
            continue;
        };
        let (tool, source) = LANDMARKS[mark];
        let in_current = starts.last().and_then(|&(_, current, _)| {
            (next..LANDMARKS.len()).find(|&at| LANDMARKS[at] == (current, source))
        });
        if in_current.is_none() {
            starts.push((start, tool, None));
        }
        next = in_current.unwrap_or(mark) + 1;
    }
    starts
}
