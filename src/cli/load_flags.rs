//! The flags that [`Plan`] declares, on every command that sends load.

use anyhow::{Result, anyhow, bail};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::say;
use crate::plan::text_file::check_is_name;
use crate::plan::{Flag, Header, Plan, Settings, Workload};

/// The settings that were typed. They go over the defaults, or over a study file's settings.
#[derive(Clone)]
pub struct LoadFlags(Settings);

impl clap::Args for LoadFlags {
    fn augment_args(command: Command) -> Command {
        let flags = Plan::augment_args(command).mut_args(|arg| {
            match Flag::all().find(|flag| flag.0.get_id() == arg.get_id()) {
                // clap would keep the last of several files in silence.
                Some(flag) if flag.is_file() => arg.action(ArgAction::Append),
                // This makes sure that `-c -5` is a wrong value, and not an unknown flag.
                Some(flag) if !flag.is_switch() => {
                    let is_time = arg.get_value_names().is_some_and(|names| names == ["TIME"]);
                    let allows = is_time || arg.is_allow_hyphen_values_set();
                    arg.allow_negative_numbers(true)
                        .allow_hyphen_values(allows)
                        .hide_possible_values(true)
                }
                _ => arg,
            }
        });
        // ab's flag for what is the default here.
        let keepalive = Arg::new("keepalive").short('k').action(ArgAction::SetTrue);
        flags.arg(keepalive.overrides_with("no_keepalive").hide(true))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for LoadFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut settings = Settings::default();
        for flag in Flag::all() {
            take(flag, matches, &mut settings).map_err(|why| {
                clap::Error::raw(ErrorKind::Format, format!("{}: {why}", flag.word()))
            })?;
        }
        Ok(Self(settings))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

fn take(flag: Flag, matches: &ArgMatches, settings: &mut Settings) -> Result<()> {
    let id = flag.0.get_id().as_str();
    if matches.value_source(id) != Some(ValueSource::CommandLine) {
        return Ok(());
    }
    let mut values = Vec::from_iter(matches.get_raw(id).into_iter().flatten());
    if flag.is_file() && values.len() > 1 {
        if flag.long() != "script" {
            bail!("it is given twice, and takes one file: drop one");
        }
        say("note: -s is given twice; as in wrk, only the last script runs\n");
        values.drain(..values.len() - 1);
    }
    if flag.is_file() {
        values.iter().try_for_each(|name| check_is_name(name.as_ref()))?;
    }
    Ok(settings.set(flag.long(), values)?)
}

impl LoadFlags {
    /// The settings, together with the arguments after the URL, which only a script takes.
    pub fn settings(&self, script_args: &[String], has_script: bool) -> Result<Settings> {
        let mut settings = self.0.clone();
        if !script_args.is_empty() {
            if !has_script && !settings.has_any(&["script"]) {
                // They are not repeated: a header with a token looks like this without its quotes.
                bail!(
                    "there is more than one URL: put quotes around values with spaces; only a script (-s) takes more arguments"
                );
            }
            settings.set("script_args", script_args)?;
        }
        let headers = settings.values("header", str::parse::<Header>);
        for (place, header) in headers.iter().enumerate() {
            if headers[..place].iter().filter(|earlier| earlier.is(header.name())).count() == 1 {
                say(&format!(
                    "note: -H gives {} more than once, and only the last is sent; to send several values, join them in one\n",
                    header.name()
                ));
            }
        }
        Ok(settings)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.has_any(&[key])
    }

    /// Reads the plan's files too. Without a URL, that of `--urls` is taken. It is not validated yet.
    pub fn plan(&self, url: Option<&str>, script_args: &[String]) -> Result<Plan> {
        let settings = self.settings(script_args, false)?;
        let mut plan = Plan { typed_flags: None, ..Plan::new(url.unwrap_or("localhost"))? };
        settings.apply(&mut plan)?;
        let mut plan = plan.load()?;
        plan.workload.note().inspect(|note| say(&format!("note: {note}\n")));
        if url.is_none() {
            let listed =
                if let Workload::Urls(list) = &plan.workload { list.server() } else { None };
            plan.target = listed
                .ok_or_else(|| anyhow!("no URL given: add one, such as http://localhost:8080/"))?;
        }
        Ok(plan)
    }
}
