//! The formats in which a result is written.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;

use crate::render::{self, TextOptions};
use crate::results::Document;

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

pub const HGRM_IS_FOR_ONE_RUN: &str = "hgrm holds the latency of one run, and this result has several: \
    use csv or html, or save it as json and give `jq '.runs[0]'` of that to throng report";

impl Format {
    pub fn of_file(path: &Path) -> Result<Self> {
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
    pub fn render(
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
