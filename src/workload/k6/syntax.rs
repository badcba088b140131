//! Tells ES modules from CommonJS, and turns TypeScript into JavaScript.

use std::collections::BTreeMap;
use std::path::Path;

use oxc_allocator::Allocator;
use oxc_codegen::{Codegen, CodegenOptions};
use oxc_parser::{ParseOptions, Parser};
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;
use oxc_syntax::module_record::ImportImportName;
use oxc_transformer::{TransformOptions, Transformer};

use crate::plan::text_file::line_of;

pub struct Code {
    pub text: String,
    pub is_es_module: bool,
    /// Each specifier that it imports, with the names that it takes from there.
    pub imports: BTreeMap<String, Vec<String>>,
    /// For each line of transpiled text that has code, its line in the file. Both count from 0.
    lines: Vec<(u32, u32)>,
}

impl Code {
    /// An error has its line. Those of JavaScript are left for QuickJS to find.
    pub fn new(name: &str, text: &str) -> Result<Self, (usize, String)> {
        let is_typescript = [".ts", ".mts", ".cts"].iter().any(|end| name.ends_with(end));
        let kind = SourceType::unambiguous().with_typescript(is_typescript);
        let options = ParseOptions { allow_return_outside_function: true, ..Default::default() };
        let allocator = Allocator::default();
        let mut parsed = Parser::new(&allocator, text, kind).with_options(options).parse();
        let is_es_module = parsed.module_record.has_module_syntax || parsed.panicked;
        let record = &parsed.module_record;
        let names = |specifier: &str| {
            let entries = record
                .import_entries
                .iter()
                .filter(|it| it.module_request.name.as_str() == specifier);
            entries
                .filter_map(|it| match &it.import_name {
                    ImportImportName::Name(name) => Some(name.name.to_string()),
                    _ => None,
                })
                .collect()
        };
        let imports =
            record.requested_modules.keys().map(|it| (it.to_string(), names(it))).collect();
        if !is_typescript {
            return Ok(Self { text: text.into(), is_es_module, imports, lines: Vec::new() });
        }
        let mut errors = parsed.diagnostics.into_vec();
        if errors.is_empty() {
            let semantic = SemanticBuilder::new().with_enum_eval(true).build(&parsed.program);
            let scoping = semantic.semantic.into_scoping();
            let transformed =
                Transformer::new(&allocator, Path::new(name), &TransformOptions::default())
                    .build_with_scoping(scoping, &mut parsed.program);
            errors.extend(transformed.diagnostics.errors().cloned());
        }
        if let Some(error) = errors.first() {
            let offset = error.labels.first().map_or(0, |label| label.offset() as usize);
            return Err((line_of(text.as_bytes(), offset), format!("SyntaxError: {error}")));
        }
        let options = CodegenOptions { source_map_path: Some(name.into()), ..Default::default() };
        let printed = Codegen::new().with_options(options).build(&parsed.program);
        let tokens = printed.map.iter().flat_map(|map| map.get_tokens());
        let mut lines = Vec::from_iter(tokens.map(|it| (it.get_dst_line(), it.get_src_line())));
        lines.dedup_by_key(|(line, _)| *line);
        Ok(Self { text: printed.code, is_es_module, imports, lines })
    }

    /// The line in the file for a line of the code. Both count from 1.
    pub fn line_in_file(&self, line: u32) -> u32 {
        let before = self.lines.partition_point(|(own, _)| *own < line);
        self.lines[..before].last().map_or(line, |(_, original)| original + 1)
    }
}
