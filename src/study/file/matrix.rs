//! Makes a target's table once for each combination of its `matrix`.

use std::borrow::Cow;
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Captures, Regex};
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::table::{Entry, Mistake, Table, plain_key};
use crate::results::Variant;

/// This limit holds for all the matrices of a file together.
const MOST_COMBINATIONS: usize = 256;
const COMMANDS: [&str; 3] = ["start", "reset", "version"];
/// A value may be a host with its port. It can never end a part of the URL.
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b':')
    .remove(b'[')
    .remove(b']');

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{\s*([\w-]+)\s*\}\}").expect("the pattern is valid"));

/// One value of one parameter.
#[derive(Clone)]
struct Choice {
    name: String,
    text: String,
    value: Value,
}

impl Choice {
    fn is_in(&self, placeholder: &Captures) -> bool {
        plain_key(&self.name) == plain_key(&placeholder[1])
    }
}

pub struct Matrix<'a> {
    entry: &'a Entry<'a>,
    combinations: Vec<Vec<Choice>>,
}

impl<'a> Matrix<'a> {
    /// `earlier` is how many targets the file's other matrices have made.
    pub fn new(entry: &'a Entry<'a>, earlier: usize) -> Result<Self, Mistake> {
        let wrong = || entry.mistake("give a list for each name, as in { workers = [1, 2, 4] }");
        let mut combinations = vec![Vec::new()];
        let lists = entry.value.as_table().filter(|lists| !lists.is_empty()).ok_or_else(wrong)?;
        for (name, list) in lists {
            let list = list.get_ref().as_array().filter(|it| !it.is_empty()).ok_or_else(wrong)?;
            if earlier + combinations.len() * list.len() > MOST_COMBINATIONS {
                return Err(entry.mistake(format!(
                    "a file's matrices make at most {MOST_COMBINATIONS} targets: list fewer values"
                )));
            }
            let choices = list.iter().map(|value| choice(entry, name.get_ref(), value.get_ref()));
            let choices = choices.collect::<Result<Vec<_>, _>>()?;
            let extended = |before: &Vec<Choice>| {
                Vec::from_iter(choices.chunks(1).map(|last| [before, last].concat()))
            };
            combinations = combinations.iter().flat_map(extended).collect();
        }
        Ok(Self { entry, combinations })
    }

    /// The target's table without its matrix, and filled in for each combination.
    pub fn expand<'t>(&self, target: &Table<'t>) -> Result<Vec<(DeTable<'t>, Variant)>, Mistake> {
        let keys = target.written.clone().into_iter();
        let template =
            DeTable::from_iter(keys.filter(|(key, _)| plain_key(key.get_ref()) != "matrix"));
        self.check_names(target)?;
        let name = target.entries.get("name").and_then(|it| it.value.as_str()).unwrap_or_default();
        let of = PLACEHOLDER.replace_all(name, "");
        let of = of.trim_matches(|c: char| !c.is_alphanumeric());
        let fill_table = |choices: &Vec<Choice>| {
            let mut table = template.clone();
            for (key, value) in table.iter_mut() {
                let key = plain_key(key.get_ref());
                for_each_string(value.get_mut(), &mut |text| {
                    *text = fill(&key, text, choices).into()
                });
            }
            let parameters = choices.iter().map(|it| (it.name.clone(), it.value.clone())).collect();
            (table, Variant { of: if of.is_empty() { name } else { of }.into(), parameters })
        };
        Ok(self.combinations.iter().map(fill_table).collect())
    }

    /// A misspelt name would give targets that differ only in what they are called.
    fn check_names(&self, target: &Table) -> Result<(), Mistake> {
        let (known, mut used) = (&self.combinations[0], Vec::new());
        for entry in target.entries.values().filter(|entry| entry.key != "name") {
            let mut names = Vec::new();
            for_each_string(&mut entry.value.clone(), &mut |text| {
                names.extend(PLACEHOLDER.captures_iter(text).map(|found| plain_key(&found[1])));
            });
            // Other strings may hold a scenario's variables, and docker's formats have these two.
            let is_strict = entry.key == "url" || COMMANDS.contains(&entry.key.as_str());
            let is_known = |name: &str| {
                matches!(name, "else" | "end") || known.iter().any(|it| plain_key(&it.name) == name)
            };
            if let Some(name) = names.iter().find(|name| is_strict && !is_known(name)) {
                return Err(entry.mistake(format!("the matrix has no {name}: check its spelling")));
            }
            used.extend(names);
        }
        match known.iter().find(|choice| !used.contains(&plain_key(&choice.name))) {
            Some(Choice { name, .. }) => Err(self.entry.mistake(format!(
                "nothing uses {name}: write {{{{ {name} }}}} in the url, a command or a setting's quotes"
            ))),
            None => Ok(()),
        }
    }
}

fn choice(entry: &Entry, name: &str, value: &DeValue) -> Result<Choice, Mistake> {
    let text = match value {
        // As a version, 8.0 is not 8.
        DeValue::Float(number) => number.as_str().into(),
        _ => entry.text(value)?,
    };
    if text.contains(char::is_control) {
        return Err(entry.mistake("a value has a line break or a control character: remove it"));
    }
    let typed = serde_json::from_str(&text).ok().filter(|_| !value.is_str());
    Ok(Choice { name: name.into(), value: typed.unwrap_or_else(|| text.as_str().into()), text })
}

fn for_each_string<'a>(value: &mut DeValue<'a>, visit: &mut impl FnMut(&mut Cow<'a, str>)) {
    match value {
        DeValue::String(text) => visit(text),
        DeValue::Array(items) => {
            items.iter_mut().for_each(|it| for_each_string(it.get_mut(), visit))
        }
        DeValue::Table(table) => {
            table.iter_mut().for_each(|(_, it)| for_each_string(it.get_mut(), visit))
        }
        _ => {}
    }
}

/// One string under `key` with its placeholders filled. A name also gets the values that it lacks.
fn fill(key: &str, template: &str, choices: &[Choice]) -> String {
    let (mut variables, mut unnamed) = (String::new(), Vec::from_iter(choices));
    let filled = PLACEHOLDER.replace_all(template, |found: &Captures| {
        let Some(place) = choices.iter().position(|choice| choice.is_in(found)) else {
            return found[0].to_owned();
        };
        unnamed.retain(|choice| !choice.is_in(found));
        let text = &choices[place].text;
        let is_word = |c: char| c.is_ascii_alphanumeric() || "._-/:,".contains(c);
        match key {
            "url" if found[0] != *template.trim() => utf8_percent_encode(text, IN_URL).to_string(),
            _ if COMMANDS.contains(&key) && (text.is_empty() || !text.chars().all(is_word)) => {
                // The shell never reads a variable's value as code, wherever it stands.
                let quoted = shlex::try_quote(text).expect("a value has no NUL");
                variables += &format!("throng_{place}={quoted}; ");
                let before = &template[..found.get_match().start()];
                match open_quote(before) {
                    Some('"') => format!("${{throng_{place}}}"),
                    Some(_) => format!("'\"$throng_{place}\"'"),
                    None => format!("\"$throng_{place}\""),
                }
            }
            _ => text.clone(),
        }
    });
    let mut filled = variables + &filled;
    if key == "name" {
        filled.extend(unnamed.iter().map(|Choice { name, text, .. }| format!(" {name}={text}")));
    }
    filled
}

/// The quote that is open at the end of a piece of shell script.
fn open_quote(script: &str) -> Option<char> {
    let (mut open, mut letters) = (None, script.chars());
    while let Some(letter) = letters.next() {
        match (open, letter) {
            (None | Some('"'), '\\') => drop(letters.next()),
            (None, '"' | '\'') => open = Some(letter),
            (Some(quote), _) if quote == letter => open = None,
            _ => {}
        }
    }
    open
}
