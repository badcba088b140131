//! The flags that [`Plan`] declares, as a table for everything that derives from them.

use std::path::PathBuf;
use std::sync::LazyLock;

use clap::{Arg, ArgAction, Args, Command};
use regex::{Captures, regex};

use super::{FormField, Plan, PlanError};

static DECLARED: LazyLock<Command> = LazyLock::new(|| Plan::augment_args(Command::new("plan")));

/// One setting of a run.
#[derive(Clone, Copy)]
pub(crate) struct Flag(pub &'static Arg);

impl Flag {
    pub fn all() -> impl Iterator<Item = Self> {
        DECLARED.get_arguments().map(Self)
    }

    pub fn named(key: &str) -> Option<Self> {
        Self::all().find(|flag| flag.key() == key)
    }

    pub fn long(self) -> &'static str {
        self.0.get_long().expect("every setting has a long flag")
    }

    /// Its name in a study file and in a result.
    pub fn key(self) -> String {
        self.long().replace('-', "_")
    }

    /// Its shortest form on a command line.
    pub fn word(self) -> String {
        self.0.get_short().map_or_else(|| format!("--{}", self.long()), |short| format!("-{short}"))
    }

    pub fn is_switch(self) -> bool {
        matches!(self.0.get_action(), ArgAction::SetTrue)
    }

    /// Whether it takes several values. A sweep takes several load levels.
    pub fn is_list(self) -> bool {
        matches!(self.0.get_action(), ArgAction::Append)
            || matches!(self.long(), "connections" | "rate")
    }

    /// Whether it names a file that is read, which a cluster carries and no result may replace.
    pub fn is_file(self) -> bool {
        self.0.get_value_names().is_some_and(|names| names == ["FILE"])
    }
}

impl Plan {
    /// The files that a loaded plan reads, which a result must not replace.
    pub(crate) fn input_files(&self) -> Vec<PathBuf> {
        let settings = self.masked_settings();
        let files = Flag::all().filter(|flag| flag.is_file());
        let named = files.filter_map(|flag| settings.get(&flag.key())?.as_str().map(PathBuf::from));
        let uploads = self.source.form.iter().filter_map(FormField::file);
        named.chain(uploads.chain(self.workload.files()).map(PathBuf::from)).collect()
    }

    /// A message that names settings by their flags, in the words that this plan was given in:
    /// `-c` becomes `` `connections` `` unless the user typed it.
    pub(crate) fn reword(&self, message: &str) -> String {
        let flags = regex!(r"(ulimit |^|[ (])(?:--([a-z][a-z0-9_-]*)|(-[a-zA-Z])\b)");
        let Some(typed) = &self.typed_flags else { return message.into() };
        let key = |found: &Captures| match found.get(2) {
            Some(long) => Some(long.as_str().replace('-', "_")),
            None => Flag::all().find(|flag| flag.word() == found[3]).map(Flag::key),
        };
        let reworded = flags.replace_all(message, |found: &Captures| match key(found) {
            Some(key) if !typed.contains(&key) && &found[1] != "ulimit " => {
                format!("{}`{key}`", &found[1])
            }
            _ => found[0].to_owned(),
        });
        reworded.into()
    }

    pub(crate) fn error(&self, message: impl ToString) -> PlanError {
        PlanError::new(self.reword(&message.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A field that is saved under another name than its flag's would not reach the shards.
    #[test]
    fn a_setting_has_one_name() {
        let saved = Plan::new("localhost").unwrap().masked_settings();
        assert!(saved.keys().all(|key| Flag::named(key).is_some()), "{saved:?}");
        let unsaved =
            Vec::from_iter(Flag::all().map(Flag::key).filter(|it| !saved.contains_key(it)));
        assert_eq!(unsaved, ["body", "require", "abort_on_fail", "shard", "start_at"]);
    }

    #[test]
    fn a_message_keeps_only_the_flags_that_were_typed() {
        let mut plan = Plan::new("localhost").unwrap();
        plan.typed_flags = Some(vec!["threads".into()]);
        assert_eq!(
            plan.reword("-c needs a-b -5 (--no-resume): lower -t, or try ulimit -n"),
            "`connections` needs a-b -5 (`no_resume`): lower -t, or try ulimit -n"
        );
    }
}
