//! A file that is replaced only by whole content.

use std::fs::{OpenOptions, Permissions};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use tempfile::NamedTempFile;

use crate::plan::text_file::folder_of;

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
