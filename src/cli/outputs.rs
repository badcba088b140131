//! Where a result goes: stdout and the files of `-o`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use url::Url;

use super::format::{Format, HGRM_IS_FOR_ONE_RUN};
use super::live::Output;
use super::live::lines::{self, Stream};
use super::output_file::OutputFile;
use super::stdout::Stdout;
use crate::plan::text_file::folder_of;
use crate::render::{self, TextOptions};
use crate::results::{Document, Outline, pretty_json};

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

pub struct Outputs {
    stdout: Arc<Stdout>,
    format: Format,
    options: TextOptions,
    files: Vec<(OutputFile, Format)>,
    /// The thread that prints a run's banner says whether it could.
    banner: Option<JoinHandle<bool>>,
    /// The JSON lines that go to stdout as the load runs.
    streamed: Option<Stream>,
    /// The same for each `.jsonl` file.
    growing: Vec<(PathBuf, Stream)>,
    /// A resumed sweep's `.jsonl` files start with the lines of its saved runs.
    pub earlier_lines: String,
}

impl OutputFlags {
    /// For a command that has only `--json` and `-o`.
    pub fn of(json: bool, output: Vec<PathBuf>) -> Self {
        let (latency, uncorrected, details) = Default::default();
        Self { latency, uncorrected, details, json, format: Format::Text, output }
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.output
    }

    /// As [`open_for_run`](Self::open_for_run), for a result of several runs.
    pub fn open(&self, inputs: &[&Path]) -> Result<Outputs> {
        let outputs = self.open_for_run(inputs)?;
        if let Some((file, _)) = outputs.files.iter().find(|(_, format)| *format == Format::Hgrm) {
            bail!("-o {}: {HGRM_IS_FOR_ONE_RUN}", file.path().display());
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
            stdout: Stdout::open()?.into(),
            format: if self.json { Format::Json } else { self.format },
            options: TextOptions {
                latency: self.latency,
                uncorrected: self.uncorrected,
                details: self.details,
            },
            files: self.output.iter().map(file).collect::<Result<_>>()?,
            banner: None,
            streamed: None,
            growing: Vec::new(),
            earlier_lines: String::new(),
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

    /// Prints lines for people ahead of the result.
    pub fn banner(&mut self, banner: &str) {
        if self.format == Format::Text {
            // If this fails, so will the rest, after the files have been saved.
            let _ = self.print(banner);
        }
    }

    /// Prints the first lines of a run's text. They come before what its script prints, unless
    /// stdout is stuck, which must not hold up the load or its end.
    pub fn banner_of_run(&mut self, banner: String) {
        const TIMEOUT: Duration = Duration::from_secs(1);
        if self.format == Format::Text {
            let (stdout, (printing, printed)) = (self.stdout.clone(), channel::<()>());
            let print = move || {
                let _printing = printing;
                stdout.print(banner.as_bytes()).is_ok()
            };
            self.banner = std::thread::Builder::new().spawn(print).ok();
            let _ = printed.recv_timeout(TIMEOUT);
        }
    }

    /// There is no live view while JSON lines, or what a pipe makes of them, may reach the same
    /// terminal.
    pub fn allows_live_view(&self) -> bool {
        self.format != Format::Jsonl
    }

    /// Returns a live output for each place that takes JSON lines.
    pub fn stream_lines(&mut self) -> Result<Vec<Box<dyn Output>>> {
        let mut outputs = Vec::new();
        if self.format == Format::Jsonl {
            let stdout = self.stdout.clone();
            let (output, stream) = lines::start(Box::new(move |it| stdout.print(it.as_bytes())))?;
            outputs.push(output);
            self.streamed = Some(stream);
        }
        for (file, _) in self.files.iter().filter(|(_, format)| *format == Format::Jsonl) {
            let (path, file) = (file.path().to_owned(), file.clone());
            let mut start = Some(self.earlier_lines.clone());
            // An earlier file stays until there is a first line.
            let (output, stream) = lines::start(Box::new(move |line| match start.take() {
                Some(start) => file.replace(&(start + line)),
                None => file.replace_end(0, line),
            }))?;
            outputs.push(output);
            self.growing.push((path, stream));
        }
        Ok(outputs)
    }

    /// Nothing was measured, so no file is worth replacing.
    pub fn spare_files(&mut self) {
        self.files.clear();
    }

    /// The result is not whole, or not new, so it replaces no earlier one.
    pub fn spare_existing_files(&mut self) {
        self.files.retain(|(file, _)| !file.path().exists());
    }

    /// Tries every output, so that one that fails loses no other.
    pub fn write(&mut self, document: &Document) -> Result<()> {
        let saved = self.save(document);
        // Only now may stdout, whose reader can be stuck, be waited for.
        let has_banner = self.banner.take().is_some_and(|thread| thread.join().unwrap_or(false));
        let streamed = self.streamed.take().map_or(Ok(false), |stream| stream.finish(document));
        let printed = match (streamed, document) {
            (Ok(false), Document::Run(run)) if has_banner => {
                self.print(&render::figures(run, self.options)?)
            }
            (Ok(false), _) => {
                self.print(&self.render(self.format, document, Path::new("stdout"))?)
            }
            (streamed, _) => streamed.map(drop),
        };
        super::say(&render::document_notes(document));
        saved.and(printed)
    }

    /// For a command that prints a text and notes of its own.
    pub fn write_without_text(&mut self, document: &Document) -> Result<()> {
        let saved = self.save(document);
        if self.format == Format::Json { saved.and(self.print(&document.to_json())) } else { saved }
    }

    /// Writes every file that it can.
    fn save(&mut self, document: &Document) -> Result<()> {
        for (path, stream) in self.growing.drain(..) {
            // A file that could not grow gets another try as a whole.
            if let Ok(true) = stream.finish(document) {
                self.files.retain(|(file, _)| file.path() != path);
            }
        }
        let files = self.files.iter();
        let saved =
            files.map(|(file, it)| file.replace(&self.render(*it, document, file.path())?));
        Vec::from_iter(saved).into_iter().collect()
    }

    /// `place` is the file that the text goes to, from which a link to the chart starts.
    fn render(&self, format: Format, document: &Document, place: &Path) -> Result<String> {
        let url = |path: &Path| {
            Url::from_file_path(folder_of(path).canonicalize().ok()?.join(path.file_name()?)).ok()
        };
        let chart = self.files.iter().find(|(_, format)| *format == Format::Svg);
        let link = chart.and_then(|(chart, _)| url(place)?.make_relative(&url(chart.path())?));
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
