//! A script's modules and the files that it opens. Each is read once, for all users.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use regex::Regex;
use url::Url;

use super::quickjs::Bytecode;
use super::syntax::Code;
use crate::plan::text_file::{line_of, read_bytes, read_text};

const LARGEST_MODULE: u64 = 32 << 20;
const LARGEST_FILE: u64 = 512 << 20;

/// Gives the text at a URL.
pub type Fetch = fn(&str) -> Result<String, String>;

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Source {
    text: String,
    pub code: Code,
    pub bytecode: OnceLock<Bytecode>,
}

/// A module's name is its URL, which for a file starts with `file://`.
pub struct Sources {
    pub main: String,
    modules: Mutex<BTreeMap<String, Arc<Source>>>,
    files: Mutex<BTreeMap<PathBuf, Arc<Vec<u8>>>>,
    /// Set once the script has run for the first time. What it did not read then, it never gets.
    is_closed: AtomicBool,
    fetch: Fetch,
}

impl Sources {
    /// `text` stands in for the file's content.
    pub fn new(path: &Path, text: Option<String>, fetch: Fetch) -> Result<Self, String> {
        let whole = std::path::absolute(path).map_err(|error| error.to_string())?;
        let url = Url::from_file_path(whole).and_then(|url| Url::parse(url.as_str()).or(Err(())));
        let main = url.map_err(|()| format!("{} is no path", path.display()))?.to_string();
        let (modules, files, is_closed) = Default::default();
        let sources = Self { main, modules, files, is_closed, fetch };
        let text = text.map_or_else(|| read_text(path, LARGEST_MODULE), Ok);
        sources.add(&sources.main, text.map_err(|error| error.to_string())?)?;
        Ok(sources)
    }

    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    fn check_is_open(&self, shown: &str) -> Result<(), String> {
        match self.is_closed.load(Relaxed) {
            true => Err(format!(
                "{shown} was not read when the script first ran, with __VU 0: read it without a condition"
            )),
            false => Ok(()),
        }
    }

    /// The name of the module that `base` means by `specifier`.
    pub fn resolve(base: &str, specifier: &str) -> Result<String, String> {
        let is_path = specifier.starts_with(['.', '/']);
        let joined = Url::parse(base).and_then(|base| base.join(specifier));
        match joined.ok().filter(|_| is_path || specifier.contains("://")) {
            Some(url) if url.scheme() == "https" => Ok(url.into()),
            Some(url) if url.scheme() == "file" && base.starts_with("file:") => Ok(url.into()),
            Some(_) => Err("only https:// URLs, and files from files, can be imported".into()),
            None => Err(format!(
                "{specifier} is neither a module of k6 nor a path: start a path with ./, and bundle packages of npm"
            )),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        locked(&self.modules).contains_key(name)
    }

    /// The first of `wanted` that the module `name` is, or imports directly or through others.
    pub fn first_reached(&self, name: &str, wanted: &[String]) -> Option<String> {
        let mut reached = indexmap::indexset![name.to_owned()];
        let mut done = 0;
        while let Some(name) = reached.get_index(done).cloned() {
            let imports =
                self.module(&name).map(|it| Vec::from_iter(it.code.imports.keys().cloned()));
            let local = imports.iter().flatten().filter(|it| !it.contains("://"));
            reached.extend(local.filter_map(|specifier| Self::resolve(&name, specifier).ok()));
            done += 1;
        }
        reached.into_iter().find(|name| wanted.contains(name))
    }

    pub fn module(&self, name: &str) -> Result<Arc<Source>, String> {
        if let Some(source) = locked(&self.modules).get(name) {
            return Ok(source.clone());
        }
        self.check_is_open(&shown(name))?;
        let text = match path_of(name) {
            Some(path) => read_text(&path, LARGEST_MODULE).map_err(|error| error.to_string())?,
            None => on_large_stack(|| (self.fetch)(name))?,
        };
        self.add(name, text)
    }

    fn add(&self, name: &str, text: String) -> Result<Arc<Source>, String> {
        let code = on_large_stack(|| Code::new(name, &text))
            .map_err(|(line, why)| format!("{}:{line}: {why}", shown(name)))?;
        // A library may name these and never use them.
        if code.is_es_module && path_of(name).is_some() {
            refuse_unsupported(name, &text)?;
        }
        let source = Arc::new(Source { text, code, bytecode: OnceLock::new() });
        locked(&self.modules).insert(name.into(), source.clone());
        Ok(source)
    }

    /// The file that the module `base` means by `name`.
    pub fn open(&self, base: &str, name: &str) -> Result<Arc<Vec<u8>>, String> {
        let base = path_of(base).ok_or("a module from a URL cannot open files")?;
        let path = base.with_file_name("").join(name.strip_prefix("file://").unwrap_or(name));
        let mut files = locked(&self.files);
        if let Some(bytes) = files.get(&path) {
            return Ok(bytes.clone());
        }
        self.check_is_open(name)?;
        let bytes = read_bytes(&path, LARGEST_FILE).map_err(|error| error.to_string())?;
        Ok(files.entry(path).or_insert(bytes.into()).clone())
    }

    /// The modules and files that were read from this machine.
    pub fn paths(&self) -> Vec<PathBuf> {
        let modules = Vec::from_iter(locked(&self.modules).keys().filter_map(|name| path_of(name)));
        [modules, locked(&self.files).keys().cloned().collect()].concat()
    }

    /// Whether a module spells this text out.
    pub fn contain(&self, text: &str) -> bool {
        locked(&self.modules).values().any(|source| source.text.contains(text))
    }

    /// A module's file, and the line where it first has `word`, if it does.
    pub fn place_of(&self, name: &str, word: &str) -> String {
        let source = locked(&self.modules).get(name).cloned();
        let line = source.and_then(|it| Some(line_of(it.text.as_bytes(), it.text.find(word)?)));
        line.map_or_else(|| shown(name), |line| format!("{}:{line}", shown(name)))
    }

    /// The module and the line of one line of a stack trace, unless it is in throng's own code.
    pub fn frame(&self, line: &str) -> Option<(String, u32)> {
        static FRAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"((?:file|https)://\S+?):(\d+)(?::\d+)?\)?$").expect("the pattern is valid")
        });
        let (_, [name, line]) = FRAME.captures(line)?.extract();
        let line = locked(&self.modules).get(name)?.code.line_in_file(line.parse().ok()?);
        Some((name.into(), line))
    }
}

fn path_of(name: &str) -> Option<PathBuf> {
    Url::parse(name).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

/// A module's name in messages: a path from the current folder, if it lies within that.
pub fn shown(name: &str) -> String {
    let Some(path) = path_of(name) else { return crate::plan::redact_query(name) };
    let folder = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(folder).unwrap_or(&path).display().to_string()
}

/// A user's own stack is too small for a parser that recurses, or for a whole run.
fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(256 << 20).spawn_scoped(scope, work);
        let outcome = thread.expect("a thread starts before any load").join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Finds what no import gives away, so that it is refused before any load.
fn refuse_unsupported(name: &str, text: &str) -> Result<(), String> {
    static UNSUPPORTED: LazyLock<Regex> = LazyLock::new(|| {
        let uses =
            r#"\bauth['"]?\s*:\s*['"](?:digest|ntlm)['"]|\bcrypto\.(?:subtle|md4|ripemd160)\b"#;
        Regex::new(&format!(r"(?s)/\*.*?\*/|(?:^|\s)//[^\n]*|({uses})")).expect("it is valid")
    });
    match UNSUPPORTED.captures_iter(text).find_map(|found| found.get(1)) {
        None => Ok(()),
        Some(found) => Err(format!(
            "{}:{}: throng does not support {}; run this script with k6",
            shown(name),
            line_of(text.as_bytes(), found.start()),
            found.as_str()
        )),
    }
}
