//! A tool's command line, saved above its report. It tells what the report leaves out.

use indexmap::IndexSet;

use super::figures::{masked_url, pattern};
use crate::plan::units::parse_number;
use crate::results::{PartialRun, Tool};

/// Matches where a command begins, after any prompt or wrapper such as `taskset`.
pub const COMMAND: &str = concat!(
    r"(?m)(?:^|[ $#>%`])(?:echo [^|\n]+\| ?)?(?:[\w.~/\\-]*[/\\])?",
    r"(?:(?:wrk2?|ab|hey|oha|shb)(?:\.exe)? (?:--?[a-z]|https?://)|vegeta attack|k6 run)"
);

/// A tool's flags, without their dashes. Any other flag is taken to change the requests, so that an
/// unknown one keeps runs apart.
struct Syntax {
    connections: &'static str,
    rate: &'static str,
    /// These set a run's length, its threads or its output, in which repeats may differ.
    ignored: &'static str,
    /// The letters that take no value. `None` for Go's flags, which are words after one dash.
    switches: Option<&'static str>,
}

fn syntax(tool: Tool) -> Syntax {
    let (connections, rate, ignored, switches) = match tool {
        Tool::Ab => ("c", "", "n t s q r d S e g v w l", Some("kqrdSwli")),
        Tool::Hey => ("c", "q", "n z t o cpus", None),
        Tool::Vegeta => ("max-workers", "rate", "duration timeout output name workers", None),
        Tool::Oha => ("c", "q", "n z t no-tui j json output-format o output", Some("j")),
        Tool::Shb => ("c connections", "", "n requests z duration t threads j json", Some("j")),
        Tool::K6 => ("u vus", "", "d duration i iterations summary-export q o out", Some("q")),
        Tool::Wrk | Tool::Wrk2 | Tool::Throng => (
            "c connections",
            "R rate",
            "t threads d duration T timeout L latency U u_latency v r P p S",
            Some("LUBvrPpS"),
        ),
    };
    Syntax { connections, rate, ignored, switches }
}

pub struct Command {
    /// wrk2 counts as wrk here: it is usually installed under that name.
    pub tool: Tool,
    url: Option<String>,
    /// Each flag and its value. Either may be empty.
    flags: Vec<(String, String)>,
}

impl Command {
    /// `text` begins with a match of [`COMMAND`].
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.replace("\\\n", " ");
        let parts = pattern!(concat!(
            r#"^(?:.?echo ['"]?(?:GET )?([^|'"]+)[^|]*\| ?)?.*?"#,
            r"(wrk|ab|hey|oha|shb|vegeta|k6)(?:2|\.exe)? (?:attack|run)?([^`\n]*)"
        ))
        .captures(&text)?;
        let tool = serde_json::from_value(parts[2].to_lowercase().into()).ok()?;
        let line = format!("{} {}", parts.get(1).map_or("", |target| target.as_str()), &parts[3]);
        let words =
            shlex::split(&line).unwrap_or_else(|| line.split(' ').map(Into::into).collect());
        let is_url = |word: &String| pattern!("^https?://").is_match(word);
        let (urls, words): (Vec<_>, Vec<_>) = (words.into_iter())
            .take_while(|word| !pattern!(r"^\d?[|>;&]").is_match(word))
            .partition(is_url);
        let url = urls.last().and_then(|url| masked_url(url));
        Some(Self { tool, url, flags: flags(words, syntax(tool).switches) })
    }

    /// The value of the last of these flags, whose names have spaces between them.
    pub fn value(&self, names: &str) -> Option<&str> {
        self.flags.iter().rfind(|(flag, _)| is_among(flag, names)).map(|(_, value)| value.as_str())
    }

    /// What the command tells of its run. `hidden` holds the file's values that may be secrets.
    pub fn run(&self, hidden: &mut IndexSet<String>) -> PartialRun {
        let Syntax { connections, rate, ignored, .. } = syntax(self.tool);
        let number = |names| parse_number(self.value(names)?).ok();
        // hey's rate is for each of its workers, 50 by default.
        let workers =
            if self.tool == Tool::Hey { number(connections).unwrap_or(50.0) } else { 1.0 };
        let mut shaping: Vec<_> = (self.flags.iter())
            .filter(|(flag, _)| ![connections, rate, ignored].iter().any(|it| is_among(flag, it)))
            .collect();
        shaping.sort_by_key(|(flag, _)| (flag.is_empty(), flag));
        let words = shaping.into_iter().flat_map(|(flag, value)| [flag, value]);
        let words = words.filter(|word| !word.is_empty()).map(|word| shown(word, hidden));

        let mut run = PartialRun::new(self.tool);
        run.url = self.url.clone();
        run.plan.connections = number(connections).map(|count| count as u64);
        run.plan.rate = number(rate).map(|rate| rate * workers).filter(|rate| *rate > 0.0);
        run.plan.request_flags = Some(words.collect::<Vec<_>>().join(" "));
        run
    }
}

fn is_among(flag: &str, names: &str) -> bool {
    names.split_whitespace().any(|name| name == flag.trim_start_matches('-'))
}

/// Reads `-c100`, `-c 100`, `--connections=100` and `-kc 100` alike.
fn flags(words: Vec<String>, switches: Option<&str>) -> Vec<(String, String)> {
    let mut flags = Vec::new();
    let mut words = words.into_iter().peekable();
    'words: while let Some(word) = words.next() {
        let (flag, attached) = match (word.strip_prefix('-'), switches) {
            (None, _) => {
                flags.push((String::new(), word));
                continue;
            }
            (Some("-" | ""), _) => continue,
            (Some(letters), Some(switches)) if !letters.starts_with('-') => {
                let mut letters = letters.chars();
                loop {
                    match letters.next() {
                        Some(it) if switches.contains(it) => {
                            flags.push((format!("-{it}"), "".into()))
                        }
                        Some(it) => break (format!("-{it}"), letters.as_str()),
                        None => continue 'words,
                    }
                }
            }
            _ => {
                let (flag, value) = word.split_once('=').unwrap_or((&word, ""));
                (flag.replace("--script", "-s").replace("--header", "-H"), value)
            }
        };
        let next = words.next_if(|next| attached.is_empty() && !next.starts_with('-'));
        flags.push((flag, next.unwrap_or_else(|| attached.into())));
    }
    flags
}

/// A word that may be a secret becomes its number among such words, which tells runs apart and
/// allows no guess at it.
fn shown(word: &str, hidden: &mut IndexSet<String>) -> String {
    let is_harmless = pattern!(concat!(
        r"^(?:--?[a-z][a-z_-]{0,24}\d?|\d{1,3}|get|head|post|put|patch|delete|exp|fixed",
        r"|[\w./-]+\.(?:lua|js|json|txt|xml|csv))$"
    ));
    if is_harmless.is_match(word) {
        return word.trim_start_matches("./").into();
    }
    let number = hidden.insert_full(word.into()).0 + 1;
    match pattern!("^[a-z-]{1,30}: ").find(word) {
        Some(header) => format!("'{}<{number}>'", header.as_str()),
        None => format!("<{number}>"),
    }
}
