//! Argument values that several commands take.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use crate::plan::units::parse_number;

/// Splits `NAME=VALUE`. The `=` of a URL's query or password, or of a folder, names nothing.
pub fn named(argument: &str) -> (Option<&str>, &str) {
    match argument.split_once('=') {
        // A key in base64 ends in `=`, and stands where a URL has its user.
        Some((_, value)) if value.starts_with(['=', ':', '@']) => (None, argument),
        Some((name, value)) if !name.is_empty() && !name.contains([':', '/', '?', '@']) => {
            (Some(name), value)
        }
        _ => (None, argument),
    }
}

pub fn as_paths(files: &[PathBuf]) -> Vec<&Path> {
    files.iter().map(PathBuf::as_path).collect()
}

pub fn price(argument: &str) -> Result<(String, f64)> {
    let parts = argument.rsplit_once('=');
    let price = parts.and_then(|(name, price)| Some((name.into(), parse_number(price).ok()?)));
    price.ok_or_else(|| anyhow!("give a target's name and its price a month, such as fpm=3.85"))
}
