//! The file that holds a sweep's runs while it is under way.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::outputs::{OutputFile, Outputs};
use super::{report, say};
use crate::render::printable;
use crate::results::{Document, Outline, StudyResult, StudyRun};

pub struct Checkpoint {
    /// `None` if there is nowhere to save.
    file: Option<OutputFile>,
    /// Whether it is throng's own file, and not one of `-o`.
    is_scratch: bool,
    /// The runs in it, once this command has saved some.
    saved: Option<usize>,
}

/// Named after the sweep's plan, so that the same command finds it again.
fn scratch_file(outline: &Outline) -> Option<OutputFile> {
    let state =
        std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("throng");
    std::fs::create_dir_all(&folder).ok()?;
    let mut hasher = DefaultHasher::new();
    serde_json::to_string(outline).ok()?.hash(&mut hasher);
    OutputFile::check(&folder.join(format!("sweep-{:016x}.json", hasher.finish())), &[]).ok()
}

impl Checkpoint {
    /// For a sweep that cannot be resumed.
    pub const NONE: Self = Self { file: None, is_scratch: false, saved: None };

    pub fn new(outputs: &Outputs, outline: &Outline) -> Self {
        let named = outputs.json_file().cloned();
        Self {
            is_scratch: named.is_none(),
            file: named.or_else(|| scratch_file(outline)),
            saved: None,
        }
    }

    /// The runs to carry on from. An unfinished sweep in an `-o` file is never overwritten.
    pub fn earlier_runs(&self, resume: bool) -> Result<Vec<StudyRun>> {
        if self.file.is_none() {
            say("note: there is no state folder to save runs in; for --resume, add -o FILE.json\n");
        }
        let Some(path) = self.file.as_ref().map(OutputFile::path).filter(|path| path.exists())
        else {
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
            (Ok(Document::Study(study)), false) if study.interrupted && !study.runs.is_empty() => {
                if !self.is_scratch {
                    bail!(
                        "-o {name} holds an unfinished sweep: add --resume to carry on, or remove it"
                    )
                }
                say(&format!(
                    "note: this sweep stopped earlier after run {}, and starts afresh; to carry on instead, press Ctrl-C now and add --resume\n",
                    study.runs.len()
                ));
                Ok(Vec::new())
            }
            (_, false) => Ok(Vec::new()),
        }
    }

    /// A failure is told once, and the sweep goes on: its result can still be printed.
    pub fn save(&mut self, so_far: &StudyResult) {
        self.saved = Some(so_far.runs.len());
        if let Some(Err(error)) = self.file.as_ref().map(|file| file.replace(&so_far.to_json())) {
            say(&format!("warning: runs are no longer saved: {}\n", printable(&error.to_string())));
            self.file = None;
        }
    }

    /// Call it once the result has been written.
    pub fn close(mut self, is_finished: bool) {
        match self.file.take().filter(|file| file.path().exists()) {
            Some(_) if !is_finished => say("To carry on, repeat the command with --resume.\n"),
            Some(file) if self.is_scratch => drop(std::fs::remove_file(file.path())),
            _ => {}
        }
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
