//! Where a result goes: stdout, and files that are replaced only by a whole result.

use std::fs::{OpenOptions, Permissions};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, ValueEnum};
use tempfile::NamedTempFile;
use url::Url;

use super::stdout::Stdout;
use crate::render::jsonl::{self, Origin};
use crate::render::{self, TextOptions};
use crate::results::{Document, Interval, Level, Outline, TargetSearch, pretty_json};

#[derive(Args, Clone)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Add latency percentiles: wrk's block, or with -R wrk2's
    #[arg(short = 'L', long)]
    latency: bool,
    /// With -R, add wrk2's block for the time from the real send too
    #[arg(short = 'U', long = "u_latency", alias = "u-latency")]
    uncorrected: bool,
    /// Add a latency histogram and tables: statuses, error causes, percentiles, connections, CPU
    #[arg(long)]
    details: bool,
    /// Print JSON in place of the text; short for --format json
    #[arg(long, overrides_with = "format")]
    json: bool,
    /// What to print
    #[arg(long, value_name = "NAME", default_value = "text")]
    format: Format,
    /// Also write this file, repeatable. Its extension names the format, as in report.html
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,
}

#[derive(ValueEnum, Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    #[value(alias = "txt")]
    Text,
    Json,
    Jsonl,
    Csv,
    #[value(alias = "markdown")]
    Md,
    #[value(alias = "htm")]
    Html,
    Hgrm,
    Svg,
    #[value(alias = "junit")]
    Xml,
}

const HGRM_IS_FOR_ONE_RUN: &str = "hgrm holds the latency of one run, and this result has several: \
    use csv or html, or save it as json and give `jq '.runs[0]'` of that to throng report";

impl Format {
    fn of_file(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        Self::from_str(&extension, true).map_err(|_| {
            let names = Self::value_variants().iter().filter_map(Self::to_possible_value);
            let names: Vec<String> = names.map(|name| format!(".{}", name.get_name())).collect();
            anyhow!(
                "-o {}: its extension names no format; end it in one of {}",
                path.display(),
                names.join(", ").replace(".text", ".txt")
            )
        })
    }

    /// Markdown links the image at the URL `chart`.
    fn render(
        self,
        document: &Document,
        options: TextOptions,
        chart: Option<&str>,
    ) -> Result<String> {
        Ok(match (self, document) {
            (Self::Text, _) => render::document(document, options)?,
            (Self::Json, _) => document.to_json(),
            (Self::Jsonl, _) => render::json_lines(document),
            (Self::Csv, _) => render::csv(document),
            (Self::Md, _) => render::markdown_with_chart(document, options, chart)?,
            (Self::Html, _) => render::html(document, options)?,
            (Self::Svg, _) => render::svg(document)?,
            (Self::Xml, _) => render::junit(document),
            (Self::Hgrm, Document::Run(run)) => render::hgrm(run)?,
            (Self::Hgrm, _) => bail!(HGRM_IS_FOR_ONE_RUN),
        })
    }
}

pub struct Outputs {
    stdout: Stdout,
    format: Format,
    options: TextOptions,
    files: Vec<(OutputFile, Format)>,
    banner_printed: bool,
    /// The run that is under way.
    origin: Origin,
    /// How printing JSON lines has gone, once it has begun.
    streamed: Option<Result<()>>,
}

impl OutputFlags {
    /// As [`open_for_run`](Self::open_for_run), for a result of several runs.
    pub fn open(&self, inputs: &[&Path]) -> Result<Outputs> {
        let outputs = self.open_for_run(inputs)?;
        if let Some((file, _)) = outputs.files.iter().find(|(_, format)| *format == Format::Hgrm) {
            bail!("-o {}: {HGRM_IS_FOR_ONE_RUN}", file.path.display());
        }
        if outputs.format == Format::Hgrm {
            bail!("--format {HGRM_IS_FOR_ONE_RUN}");
        }
        Ok(outputs)
    }

    /// Fails now, before any load, if a file cannot be written or is one of `inputs`.
    pub fn open_for_run(&self, inputs: &[&Path]) -> Result<Outputs> {
        let file = |path: &PathBuf| {
            let format = Format::of_file(path)?;
            Ok((OutputFile::check(path, inputs)?, format))
        };
        Ok(Outputs {
            stdout: Stdout::open()?,
            format: if self.json { Format::Json } else { self.format },
            options: TextOptions {
                latency: self.latency,
                uncorrected: self.uncorrected,
                details: self.details,
            },
            files: self.output.iter().map(file).collect::<Result<_>>()?,
            banner_printed: false,
            origin: Origin::OnlyRun,
            streamed: None,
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

    /// Not while JSON lines, or what a pipe makes of them, may reach the same terminal.
    pub fn allows_live_view(&self) -> bool {
        self.format != Format::Jsonl
    }

    /// The next intervals belong to this run of a sweep.
    pub fn begin_run(&mut self, run: usize, target: &str, case: &str, level: Level) {
        self.origin = Origin::Study { run, target: target.into(), case: case.into(), level };
    }

    /// The next intervals belong to this step of a search.
    pub fn begin_step(&mut self, of: Option<&TargetSearch>, run: usize, rate: f64) {
        self.origin = Origin::of_step(of, run, rate);
    }

    /// Takes each second of a run as it ends. A failure is told after the files have been saved.
    pub fn interval(&mut self, interval: &Interval) {
        if self.format == Format::Jsonl && self.streamed.as_ref().is_none_or(Result::is_ok) {
            self.streamed = Some(self.print(&jsonl::line(&self.origin, interval)));
        }
    }

    /// Nothing was measured, so no file is worth replacing.
    pub fn spare_files(&mut self) {
        self.files.clear();
    }

    /// The result is not whole, or not new, so it replaces no earlier one.
    pub fn spare_existing_files(&mut self) {
        self.files.retain(|(file, _)| !file.path.exists());
    }

    /// Tries every output, so that one that fails loses no other.
    pub fn write(&mut self, document: &Document) -> Result<()> {
        let saved: Vec<Result<()>> = self
            .files
            .iter()
            .map(|(file, format)| file.replace(&self.render(*format, document, &file.path)?))
            .collect();
        let printed = match (self.streamed.take(), document) {
            (Some(streamed), _) => streamed,
            (None, Document::Run(run)) if self.banner_printed => {
                self.print(&render::figures(run, self.options)?)
            }
            (None, _) => self.print(&self.render(self.format, document, Path::new("stdout"))?),
        };
        super::say(&render::document_notes(document));
        saved.into_iter().chain([printed]).collect()
    }

    /// `place` is the file that the text goes to, from which a link to the chart starts.
    fn render(&self, format: Format, document: &Document, place: &Path) -> Result<String> {
        let url = |path: &Path| {
            Url::from_file_path(folder_of(path).canonicalize().ok()?.join(path.file_name()?)).ok()
        };
        let chart = self.files.iter().find(|(_, format)| *format == Format::Svg);
        let link = chart.and_then(|(chart, _)| url(place)?.make_relative(&url(&chart.path)?));
        format.render(document, self.options, link.as_deref())
    }

    /// Prints what a sweep would do, and touches no file.
    pub fn print_outline(&mut self, outline: &Outline) -> Result<()> {
        self.print(&match self.format {
            Format::Json => pretty_json(outline),
            _ => render::dry_run::text(outline),
        })
    }

    /// The first file that takes JSON.
    pub fn json_file(&self) -> Option<&OutputFile> {
        self.files.iter().find(|(_, format)| *format == Format::Json).map(|(file, _)| file)
    }

    pub fn print(&mut self, text: &str) -> Result<()> {
        self.stdout.print(text.as_bytes())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file that is known to be writable.
#[derive(Clone)]
pub struct OutputFile {
    /// With links followed, so that they stay links.
    path: PathBuf,
    is_private: bool,
}

impl OutputFile {
    /// One of throng's own, which only its owner may read.
    pub fn private(path: &Path) -> Result<Self> {
        Ok(Self { is_private: true, ..Self::check(path, &[])? })
    }

    pub fn check(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let file =
            Self { path: path.canonicalize().unwrap_or_else(|_| path.into()), is_private: false };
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
        let folder = folder_of(&self.path);
        let permissions = match self.path.metadata() {
            _ if self.is_private => Permissions::from_mode(0o600),
            Ok(old) => old.permissions(),
            Err(_) => Permissions::from_mode(0o666),
        };
        tempfile::Builder::new().prefix(".throng-").permissions(permissions).tempfile_in(folder)
    }

    pub fn replace(&self, content: &str) -> Result<()> {
        let written = self.draft().and_then(|mut draft| {
            draft.write_all(content.as_bytes())?;
            // A file that is mounted into a container, or another user's, cannot be renamed over.
            draft.persist(&self.path).map(drop).or_else(|_| {
                let mut file = OpenOptions::new().write(true).truncate(true).open(&self.path)?;
                file.write_all(content.as_bytes())
            })
        });
        written.map_err(|error| self.unwritable(error))
    }

    /// Writes `content` over the file's last `length` bytes.
    pub fn replace_end(&self, length: usize, content: &str) -> Result<()> {
        let written = OpenOptions::new().write(true).open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::End(-(length as i64)))?;
            file.write_all(content.as_bytes())
        });
        written.map_err(|error| self.unwritable(error))
    }

    fn unwritable(&self, error: io::Error) -> anyhow::Error {
        anyhow!(
            "cannot write -o {}: {}; choose a folder that exists and can be written",
            self.path.display(),
            error.kind()
        )
    }
}
