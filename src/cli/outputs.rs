//! Where a result goes: stdout, and files that are replaced only by a whole result.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, ValueEnum};
use tempfile::NamedTempFile;

use crate::render::{self, TextOptions};
use crate::results::{Document, Interval, Outline};

#[derive(Args, Clone)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Add latency percentiles: wrk's block, or with -R wrk2's
    #[arg(short = 'L', long)]
    latency: bool,
    /// With -R, add wrk2's block for the time from the real send too
    #[arg(short = 'U', long = "u_latency", alias = "u-latency")]
    uncorrected: bool,
    /// Add tables: statuses, error causes, percentiles, connections, throng's own CPU
    #[arg(long)]
    details: bool,
    /// Print JSON in place of the text; short for --format json
    #[arg(long, overrides_with = "format")]
    json: bool,
    /// What to print
    #[arg(long, value_name = "NAME", default_value = "text")]
    format: Format,
    /// Also write this file, repeatable. Its extension picks the format: json, txt
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,
}

#[derive(ValueEnum, Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    #[value(alias = "txt")]
    Text,
    Json,
}

pub struct Outputs {
    stdout: File,
    format: Format,
    options: TextOptions,
    files: Vec<(OutputFile, Format)>,
    banner_printed: bool,
}

impl OutputFlags {
    /// Fails now, before any load, if a file cannot be written or is one of `inputs`.
    pub fn open(&self, inputs: &[&Path]) -> Result<Outputs> {
        let file = |path: &PathBuf| {
            let extension = path.extension().unwrap_or_default().to_string_lossy();
            let format = Format::from_str(&extension, true).map_err(|_| {
                anyhow!(
                    "-o {}: its extension names no format; end it in .json or .txt",
                    path.display()
                )
            })?;
            Ok((OutputFile::check(path, inputs)?, format))
        };
        Ok(Outputs {
            stdout: io::stdout().as_fd().try_clone_to_owned().context("cannot use stdout")?.into(),
            format: if self.json { Format::Json } else { self.format },
            options: TextOptions {
                latency: self.latency,
                uncorrected: self.uncorrected,
                details: self.details,
            },
            files: self.output.iter().map(file).collect::<Result<_>>()?,
            banner_printed: false,
        })
    }
}

impl Outputs {
    /// Sends all else that the process prints, such as a script's output, to stderr, unless
    /// stdout is text for people.
    pub fn keep_stdout_whole(&self) -> Result<()> {
        if self.format != Format::Text {
            rustix::stdio::dup2_stdout(io::stderr()).context("cannot redirect stdout")?;
        }
        Ok(())
    }

    /// Prints the first lines of the text ahead of the rest.
    pub fn banner(&mut self, banner: &str) {
        if self.format == Format::Text {
            // If this fails, so will the rest, after the files have been saved.
            self.banner_printed = self.print(banner).is_ok();
        }
    }

    pub fn allows_live_view(&self) -> bool {
        true
    }

    pub fn begin_run(
        &mut self,
        _done: usize,
        _target: &str,
        _case: &str,
        _level: crate::results::Level,
    ) {
    }

    pub fn begin_step(&mut self, _done: usize, _rate: f64) {}

    /// Takes each second of a run as it ends.
    pub fn interval(&mut self, _interval: &Interval) {}

    /// Nothing was measured, so no file is worth replacing.
    pub fn spare_files(&mut self) {
        self.files.clear();
    }

    /// Tries every output, so that one that fails loses no other.
    pub fn write(&mut self, document: &Document) -> Result<()> {
        let saved: Vec<Result<()>> = self
            .files
            .iter()
            .map(|(file, format)| file.replace(&self.render(document, *format)?))
            .collect();
        let text = match document {
            Document::Run(run) if self.banner_printed => render::figures(run, self.options)?,
            _ => self.render(document, self.format)?,
        };
        let printed = self.print(&text);
        super::say(&render::document_notes(document));
        saved.into_iter().chain([printed]).collect()
    }

    fn render(&self, document: &Document, format: Format) -> Result<String> {
        Ok(match format {
            Format::Text => render::document(document, self.options)?,
            Format::Json => document.to_json(),
        })
    }

    /// Prints what a sweep would do, and touches no file.
    pub fn print_outline(&mut self, outline: &Outline) -> Result<()> {
        self.print(&match self.format {
            Format::Json => serde_json::to_string_pretty(outline)? + "\n",
            _ => render::dry_run::text(outline),
        })
    }

    /// The first file that takes JSON.
    pub fn json_file(&self) -> Option<&OutputFile> {
        self.files.iter().find(|(_, format)| *format == Format::Json).map(|(file, _)| file)
    }

    pub fn print(&mut self, text: &str) -> Result<()> {
        match self.stdout.write_all(text.as_bytes()) {
            // The reader, such as `head`, has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome.context("cannot write to stdout"),
        }
    }
}

/// A file that is known to be writable.
#[derive(Clone)]
pub struct OutputFile {
    /// With links followed, so that they stay links.
    path: PathBuf,
}

impl OutputFile {
    pub fn check(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let file = Self { path: path.canonicalize().unwrap_or_else(|_| path.into()) };
        if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == file.path)) {
            bail!("-o {} is also an input: choose another name", path.display());
        }
        if file.path.exists() && !file.path.is_file() {
            bail!("-o {} is not a regular file: choose another name", path.display());
        }
        let existing =
            file.path.exists().then(|| OpenOptions::new().write(true).open(&file.path)).transpose();
        existing.and_then(|_| file.draft()).map_err(|error| file.unwritable(error))?;
        Ok(file)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let folder = self
            .path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let permissions =
            self.path.metadata().map_or(Permissions::from_mode(0o666), |old| old.permissions());
        tempfile::Builder::new().prefix(".throng-").permissions(permissions).tempfile_in(folder)
    }

    pub fn replace(&self, content: &str) -> Result<()> {
        let written = self.draft().and_then(|mut draft| {
            draft.write_all(content.as_bytes())?;
            Ok(draft.persist(&self.path)?)
        });
        written.map(drop).map_err(|error| self.unwritable(error))
    }

    fn unwritable(&self, error: io::Error) -> anyhow::Error {
        anyhow!(
            "cannot write -o {}: {}; choose a folder that exists and can be written",
            self.path.display(),
            error.kind()
        )
    }
}
