//! The file that holds a sweep's runs while it is under way.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::output_file::OutputFile;
use super::outputs::Outputs;
use super::{report, say};
use crate::plan::state_folder;
use crate::render::printable;
use crate::results::{Document, END_OF_RUNS, Outcome, Outline, StudyResult, StudyRun, json_line};

pub struct Checkpoint {
    /// `None` if there is nowhere to save.
    file: Option<OutputFile>,
    /// Whether it is throng's own file, and not one of `-o`.
    is_scratch: bool,
    /// The file of `-o`, if it holds an earlier result. That stays until the new one is whole.
    kept: Option<PathBuf>,
    /// The runs in `file`, once this command has saved some.
    saved: Option<usize>,
    /// The entries of its `runs`, of which one may be the sum of many runs.
    entries: usize,
}

/// The file is named after the sweep's plan, so that the same command finds it again.
fn scratch_file(outline: &Outline) -> Option<OutputFile> {
    let mut hasher = DefaultHasher::new();
    outline.identity().hash(&mut hasher);
    OutputFile::private(&state_folder()?.join(format!("sweep-{:016x}.json", hasher.finish()))).ok()
}

/// Whether a file has something in it other than a sweep that is under way.
fn holds_result(file: &OutputFile) -> bool {
    // A sweep that was killed while it ended has all its runs, and no points.
    let is_under_way = |study: &StudyResult| study.interrupted || study.points.is_empty();
    file.path().metadata().is_ok_and(|file| file.len() > 0)
        && !matches!(report::read(file.path()), Ok(Document::Study(study)) if is_under_way(&study))
}

impl Checkpoint {
    /// This saves nothing, for a sweep that cannot be resumed.
    pub const NONE: Self =
        Self { file: None, is_scratch: false, kept: None, saved: None, entries: 0 };

    pub fn new(outputs: &Outputs, outline: &Outline) -> Self {
        let (file, is_scratch, kept) = match outputs.json_file() {
            None => (scratch_file(outline), true, None),
            Some(named) if holds_result(named) => {
                let beside = named.path().with_added_extension("unfinished");
                (OutputFile::private(&beside).ok(), true, Some(named.path().into()))
            }
            Some(named) => (Some(named.clone()), false, None),
        };
        Self { file, is_scratch, kept, saved: None, entries: 0 }
    }

    fn existing_file(&self) -> Option<&Path> {
        self.file.as_ref().map(OutputFile::path).filter(|path| path.exists())
    }

    /// The runs to carry on from. An unfinished sweep in an `-o` file is never overwritten.
    pub fn earlier_runs(&self, resume: bool) -> Result<Vec<StudyRun>> {
        if self.file.is_none() {
            say("note: there is no state folder to save runs in; for --resume, add -o FILE.json\n");
        }
        let Some(path) = self.existing_file().or(self.kept.as_deref().filter(|_| resume)) else {
            if resume {
                say(
                    "note: --resume found no saved runs of this sweep, so it starts at the first\n",
                );
            }
            return Ok(Vec::new());
        };
        let name = path.display();
        match (report::read(path), resume) {
            (Ok(Document::Study(study)), true) => Ok(study.runs),
            (Ok(_), true) => bail!("--resume: {name} holds no sweep; give the first command's -o"),
            (Err(error), true) => Err(error),
            (Ok(Document::Study(study)), false) if !study.runs.is_empty() => {
                if !self.is_scratch {
                    bail!(
                        "-o {name} holds an unfinished sweep: add --resume to carry on, or remove it"
                    )
                }
                say(&format!(
                    "note: this sweep stopped earlier after run {}, and starts afresh; to carry on instead, press Ctrl-C now and add --resume\n",
                    study.runs_made()
                ));
                Ok(Vec::new())
            }
            (_, false) => Ok(Vec::new()),
        }
    }

    /// Adds the last run to the file. It is written anew at first, and when short runs have been
    /// summed. A failure is told once, and the sweep goes on: its result can still be printed.
    pub fn save(&mut self, so_far: &StudyResult) {
        let Some(file) = &self.file else { return };
        let has_one_more = self.entries + 1 == so_far.runs.len();
        self.entries = so_far.runs.len();
        let was_saved = self.saved.replace(so_far.runs_made()).is_some();
        let written = match so_far.runs.last().filter(|_| was_saved && has_one_more) {
            Some(run) => {
                file.replace_end(END_OF_RUNS.len(), &format!(",{}{END_OF_RUNS}", json_line(run)))
            }
            None => file.replace(&so_far.to_growing_json()),
        };
        if let Err(error) = written {
            say(&format!("warning: runs are no longer saved: {}\n", printable(&error.to_string())));
            self.file = None;
        }
    }

    /// Writes the result, and removes throng's own file once nothing needs it.
    pub fn close(mut self, mut result: StudyResult, outputs: &mut Outputs) -> Result<Outcome> {
        let (mut outcome, is_finished) = (result.outcome(), !result.interrupted);
        if result.runs.is_empty() {
            say("interrupted before the first run ended\n");
            return Ok(outcome);
        }
        let mut notes = String::new();
        let is_old = self.saved.is_none() && self.file.is_some() && self.existing_file().is_none();
        match self.kept.as_ref().map(|kept| printable(&kept.display().to_string())) {
            Some(name) if !is_finished => {
                outputs.spare_existing_files();
                notes +=
                    &format!("note: {name} keeps its earlier result until this sweep is whole\n");
            }
            Some(name) if is_old => {
                // A pipeline that always resumes must not pass on the runs of an earlier day.
                let is_withheld = result.is_gated() && outcome == Outcome::Pass;
                if is_withheld {
                    outputs.spare_existing_files();
                    result.regression = None;
                    for point in &mut result.points {
                        (point.requirements, point.regression) = Default::default();
                    }
                    outcome = Outcome::Undecided;
                }
                notes += &format!(
                    "{}: nothing ran, since {name} already holds every run; to measure again, leave out --resume\n",
                    if is_withheld { "undecided" } else { "note" }
                );
            }
            _ => {}
        }
        outputs.write(&Document::Study(result.into()))?;
        match self.existing_file() {
            Some(_) if !is_finished => notes += "To carry on, repeat the command with --resume.\n",
            Some(path) if self.is_scratch => drop(std::fs::remove_file(path)),
            _ => {}
        }
        say(&notes);
        self.file = None;
        Ok(outcome)
    }
}

/// An error that ends a sweep prints no result, so this says where the runs are.
impl Drop for Checkpoint {
    fn drop(&mut self) {
        if let (Some(file), Some(runs)) = (&self.file, self.saved) {
            let name = printable(&file.path().display().to_string()).to_string();
            say(&format!(
                "note: the sweep is saved up to run {runs} in {name}: carry on with --resume, or print it with throng report\n"
            ));
        }
    }
}
