//! Reads the command line as wrk would, and turns clap's errors into one line each.

use std::borrow::Cow;
use std::net::IpAddr;

use anyhow::{Result, anyhow, bail};
use clap::error::{ContextKind, ErrorKind};
use clap::{Command, CommandFactory, FromArgMatches};

use super::args::Cli;
use super::values;
use crate::plan::{Endpoint, refusal};

/// wrk takes any unambiguous prefix of these, and throng's own flags must not take those away.
const WRK_FLAGS: [&str; 12] = [
    "connections",
    "duration",
    "threads",
    "script",
    "header",
    "latency",
    "timeout",
    "help",
    "version",
    "rate",
    "u_latency",
    "batch_latency",
];

/// Flags of ab, curl, oha and hey, and throng's way to say the same.
const FOREIGN_FLAGS: &[(&str, &str)] = &[
    ("-z", "use -d for the duration"),
    ("-q", "use -R for requests a second in total"),
    ("-p", "use --body-file for ab's POST file, or --http2 --streams for oha's streams"),
    ("-u", "for curl's user, put user:password@ in the URL; for ab's file, use -m PUT --body-file"),
    ("-A", "put user:password@ in the URL, or use -H 'Accept: TYPE'"),
    ("-a", "put user:password@ in the URL"),
    ("-C", "use -H 'Cookie: NAME=VALUE'"),
    ("-i", "use -m HEAD"),
    ("-x", "use --proxy"),
    ("-X", "use --proxy, or -m for the method"),
    ("-e", "use -o FILE.json, which holds the whole distribution"),
    ("-g", "use -o FILE.json, which holds the whole distribution"),
    ("-l", "drop it: replies may differ in length"),
    ("-r", "drop it: throng carries on after errors and follows no redirect"),
    ("-P", "use -o FILE.json, which holds the whole distribution"),
    ("-j", "use --json"),
    ("-w", "drop it: requests in flight at the end get one second more"),
    ("-S", "drop it: use --details or --json for other figures"),
    ("-E", "use --cert"),
    ("-Z", "use a script (-s) or --scenario for bodies that vary; ciphers cannot be chosen"),
    ("-I", "use -m HEAD"),
    ("-b", "use -H 'Cookie: NAME=VALUE'"),
    ("--h2", "use --http2"),
    ("--user", "put user:password@ in the URL"),
    ("--request", "use -m for the method"),
    ("--data", "use --body or --body-file"),
    ("--resolve", "use --connect-to"),
    ("--cpus", "use -t for the number of threads"),
    ("--basic-auth", "put user:password@ in the URL"),
    ("--disable-redirects", "drop it: no redirect is followed"),
    ("--no-tui", "drop it: progress is shown only on a terminal"),
    ("--disable-keepalive", "use --no-keepalive"),
    ("--disable-compression", "drop it: no Accept-Encoding is sent unless you add one"),
    ("--latency-correction", "drop it: with -R, latency always runs from when a request was due"),
    ("--output-format", "use --json or -o FILE"),
    ("--http-version", "use --http2, or nothing for HTTP/1.1"),
    ("--host", "use -H 'Host: NAME'"),
];

/// Flags that ab, oha or hey use for something else, and what a refused value probably meant.
const CLASHING_FLAGS: [(&str, &str); 3] = [
    ("--duration", "for a body, use --body"),
    ("--timeout", "for a content type, use -H 'Content-Type: TYPE'"),
    ("--dist", "for a body file, use --body-file"),
];

/// `None` if help was asked for and printed.
pub fn command_line(words: Vec<std::ffi::OsString>) -> Result<Option<Cli>> {
    let mut command = with_wrk_prefixes(with_wrk_version(Cli::command()));
    if words.len() == 1 {
        super::say(&command.render_help().to_string());
        bail!("no URL given: try 'throng demo' or 'throng localhost:8080'");
    }
    check_words(&Vec::from_iter(words.iter().map(|word| word.to_string_lossy())))?;
    match command.try_get_matches_from(words).and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => Ok(Some(cli)),
        Err(error) if error.use_stderr() => Err(anyhow!(one_line(&error))),
        Err(shown) => {
            // A reader that has seen enough may close the pipe.
            let _ = shown.print();
            Ok(None)
        }
    }
}

/// Mistakes that clap would take for something else.
fn check_words(words: &[Cow<str>]) -> Result<()> {
    let words = words.split(|word| word == "--").next().unwrap_or_default();
    for [_, word] in words.array_windows().filter(|[before, _]| before != "--body") {
        // hey's long flags have one dash, so that `-host` would be `-h`, and report success.
        let flag = word.split('=').next().unwrap_or_default();
        if let Some(advice) = foreign(&format!("-{flag}")).filter(|_| flag.len() > 2) {
            bail!("{flag} is another tool's flag: {advice}");
        }
    }
    for [flag, header, next] in words.array_windows() {
        let is_cut = header.ends_with(':') || header.to_lowercase().ends_with(":bearer");
        if (flag == "-H" || flag == "--header") && is_cut && !next.starts_with('-') && !is_url(next)
        {
            bail!(
                "a header lacks its quotes: write -H 'Name: value', or put http:// before the URL"
            );
        }
    }
    Ok(())
}

/// Whether it is surely a URL, and not the rest of a header.
fn is_url(word: &str) -> bool {
    let url = values::named(word).1;
    let host = url.split('/').next().unwrap_or_default();
    let is_address = host.parse::<Endpoint>().is_ok() || host.parse::<IpAddr>().is_ok();
    url.contains("://") || host == "localhost" || is_address
}

fn foreign(flag: &str) -> Option<&'static str> {
    FOREIGN_FLAGS.iter().find(|(name, _)| *name == flag).map(|(_, advice)| *advice)
}

/// wrk's `--version` is its `-v`: with a URL, the run goes on.
pub fn with_wrk_version(command: Command) -> Command {
    command.disable_version_flag(true).mut_arg("print_version", |arg| {
        let help = "Print the version, and go on if there is a URL";
        arg.long("version").short_alias('V').hide(false).help(help)
    })
}

fn with_wrk_prefixes(command: Command) -> Command {
    command.mut_args(|arg| {
        let Some(flag) = WRK_FLAGS.into_iter().find(|flag| arg.get_long() == Some(flag)) else {
            return arg;
        };
        let is_unambiguous =
            |prefix: &&str| WRK_FLAGS.iter().filter(|other| other.starts_with(prefix)).count() == 1;
        arg.aliases((1..flag.len()).map(|length| &flag[..length]).filter(is_unambiguous))
    })
}

fn one_line(error: &clap::Error) -> String {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let argument = context(ContextKind::InvalidArg);
    let flag = argument.split([' ', '=']).next().unwrap_or_default();
    let value = context(ContextKind::InvalidValue);
    let refuses_value =
        matches!(error.kind(), ErrorKind::ValueValidation | ErrorKind::InvalidValue)
            && !value.is_empty();

    if refuses_value {
        let named = short_for(flag).map_or(flag.into(), |short| format!("-{short} ({flag})"));
        let clash = CLASHING_FLAGS.iter().find(|(name, _)| *name == flag);
        let hint = clash.map(|(_, hint)| format!("; {hint}")).unwrap_or_default();
        // The value is not repeated: it may be a secret that was meant for another flag.
        format!("invalid value for {named}: {}{hint}", refusal(error))
    } else if error.kind() == ErrorKind::UnknownArgument {
        let suggested = in_full(&context(ContextKind::SuggestedArg));
        match foreign(flag) {
            Some(ours) => format!("{flag} is another tool's flag: {ours}"),
            None if !flag.starts_with('-') => {
                "there is an extra argument: put quotes around values with spaces".into()
            }
            None => format!(
                "unknown flag {flag}: {}",
                suggested.map_or("see --help".into(), |name| format!("did you mean {name}?"))
            ),
        }
    } else if error.kind() == ErrorKind::TooManyValues {
        format!("{flag} takes no value")
    } else {
        let text = error.render().to_string();
        let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        format!("{}; see --help", message.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

/// clap also suggests prefixes of wrk's flags. A short one resembles too much to be a hint.
fn in_full(suggested: &str) -> Option<String> {
    const SHORTEST_HINT: usize = 4;
    let name = suggested.strip_prefix("--")?;
    match WRK_FLAGS.iter().find(|flag| flag.starts_with(name)) {
        Some(flag) => (name.len() >= SHORTEST_HINT).then(|| format!("--{flag}")),
        None => Some(suggested.into()),
    }
}

fn short_for(flag: &str) -> Option<char> {
    Cli::command()
        .get_arguments()
        .find(|arg| arg.get_long() == flag.strip_prefix("--"))?
        .get_short()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        let command = with_wrk_prefixes(with_wrk_version(Cli::command()));
        for (foreign, _) in FOREIGN_FLAGS {
            let error = command.clone().try_get_matches_from(["throng", foreign]).unwrap_err();
            assert!(one_line(&error).contains("another tool's flag"), "{foreign}");
        }
        command.debug_assert();
    }
}
