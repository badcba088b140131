//! The files and environment values that a plan needs, on their way to a shard's own folder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::plan::text_file::read_bytes;
use crate::plan::{Header, Scenario};
use crate::run::RunError;

/// Every shard holds the bundle in memory, and so does the launcher.
const LARGEST: u64 = 256 << 20;
/// This folder takes the files that need no particular name.
const CARRIED: &str = ".carried";

#[derive(Default, Serialize, Deserialize)]
pub struct Bundle {
    /// The files are in base64, by their paths in the shard's folder.
    files: BTreeMap<PathBuf, String>,
    pub environment: Vec<(String, OsString)>,
    #[serde(skip)]
    size: u64,
}

impl Bundle {
    /// Returns the path that it will have.
    pub fn add_bytes(&mut self, bytes: &[u8]) -> Result<PathBuf, RunError> {
        self.insert(format!("{CARRIED}/{}", self.files.len()).into(), bytes)
    }

    /// Returns the path that it will have: the same, if that lies within the current folder.
    pub fn add_file(&mut self, path: &Path) -> Result<PathBuf, RunError> {
        match stays_within(path) {
            true => self.insert(path.into(), &read_bytes(path, LARGEST)?),
            false => Ok(Path::new(CARRIED).join(self.carry(path)?)),
        }
    }

    /// Returns its path within [`CARRIED`]. It keeps its name, which an upload sends.
    fn carry(&mut self, path: &Path) -> Result<PathBuf, RunError> {
        let place =
            Path::new(&self.files.len().to_string()).join(path.file_name().unwrap_or_default());
        self.insert(Path::new(CARRIED).join(&place), &read_bytes(path, LARGEST)?)?;
        Ok(place)
    }

    /// Adds a file that a script opens by its path, which therefore must not change.
    pub fn add_in_place(&mut self, path: &Path) -> Result<(), RunError> {
        if !stays_within(path) {
            let path = path.display();
            return Err(RunError::setup(format!(
                "Cluster::files {path}: give a path within the current folder"
            )));
        }
        self.add_file(path).map(drop)
    }

    /// Adds a k6 script's files, each where the others expect it. Returns the path of `main`.
    pub fn add_tree(&mut self, main: &Path, files: &[PathBuf]) -> Result<PathBuf, RunError> {
        let place = |path: &Path| -> Result<PathBuf, RunError> {
            let mut place = Path::new(CARRIED).join("root");
            for part in std::path::absolute(path).map_err(RunError::setup)?.components() {
                match part {
                    Component::Normal(name) => place.push(name),
                    Component::ParentDir => drop(place.pop()),
                    _ => {}
                }
            }
            Ok(place)
        };
        for path in files {
            self.insert(place(path)?, &read_bytes(path, LARGEST)?)?;
        }
        place(main)
    }

    /// Its files may be anywhere, so the copy names them by where they will be.
    pub fn add_scenario(
        &mut self,
        scenario: &Scenario,
        headers: &[Header],
    ) -> Result<PathBuf, RunError> {
        let text =
            scenario.relocated(|file| self.carry(file).map(|it| it.display().to_string()))?;
        let (_, environment) = scenario.common_headers(headers)?;
        self.environment.extend(environment);
        self.add_bytes(text.as_bytes())
    }

    fn insert(&mut self, place: PathBuf, bytes: &[u8]) -> Result<PathBuf, RunError> {
        self.size += bytes.len() as u64;
        if self.size > LARGEST {
            return Err(RunError::setup(
                "the run's files are over 256 MiB: put them on each machine, run the shards yourself, and merge their results",
            ));
        }
        if place.to_str().is_none() {
            return Err(RunError::setup(format!(
                "{}: its name is not UTF-8; rename it",
                place.display()
            )));
        }
        self.files.insert(place.clone(), BASE64_STANDARD.encode(bytes));
        Ok(place)
    }

    pub fn write_into(&self, folder: &Path) -> std::io::Result<()> {
        for (place, content) in self.files.iter().filter(|(place, _)| stays_within(place)) {
            let path = folder.join(place);
            std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
            std::fs::write(path, BASE64_STANDARD.decode(content).map_err(std::io::Error::other)?)?;
        }
        Ok(())
    }
}

fn stays_within(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

#[test]
fn only_the_environment_that_a_scenario_uses_travels() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "# {{ env.PATH }}\n[[step]]\npath = '/{{ env.CARGO_PKG_NAME }}'";
    std::fs::write(&file, text).unwrap();
    let mut bundle = Bundle::default();
    let header = "A: {{ env.CARGO_PKG_LICENSE }}".parse().unwrap();
    bundle.add_scenario(&Scenario::load(file.path()).unwrap(), &[header]).unwrap();
    let used = [("CARGO_PKG_LICENSE", "MIT"), ("CARGO_PKG_NAME", "throng")];
    assert_eq!(bundle.environment, used.map(|(name, value)| (name.into(), value.into())));
}
