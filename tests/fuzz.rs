//! Damaged input to each parser of throng's own gives an error or a result: never a panic, a hang
//! or a large allocation. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer or another search.

use std::path::Path;
use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner, contextualize_config};
use regex::bytes::Regex;
use throng::import::{self, Imported};
use throng::internals::{Decoder, Reply};
use throng::plan::{Rate, Requirement, Scenario, Target, UrlList};
use throng::render::{self, TextOptions};
use throng::results::Document;
use throng::study::{self, Saved, Study};

const MEMORY_CAP: u64 = 2 << 30;

const NUMBERS: [&str; 10] = [
    "0",
    "-1",
    "1e308",
    "1e-320",
    "18446744073709551615",
    "9223372036854775807",
    "4294967296",
    "null",
    "nan",
    "0.5",
];
const TOKENS: [&str; 14] =
    ["{{", "}}", "\"", "'", "\r", "\n", "\0", "é", "[", "{", ".", "..", "|", "%"];

/// A change at some place in an input.
#[derive(Debug, Clone)]
enum Damage {
    Delete(usize),
    Repeat { length: usize, times: usize },
    Overwrite(u8),
    Insert(&'static str),
    ReplaceNextNumber(&'static str),
}

fn damage() -> impl Strategy<Value = Damage> {
    prop_oneof![
        1 => (0..12usize).prop_map(Damage::Delete),
        1 => (0..12usize, 1..200usize).prop_map(|(length, times)| Damage::Repeat { length, times }),
        1 => any::<u8>().prop_map(Damage::Overwrite),
        1 => select(&TOKENS[..]).prop_map(Damage::Insert),
        4 => select(&NUMBERS[..]).prop_map(Damage::ReplaceNextNumber),
    ]
}

impl Damage {
    fn apply(&self, input: &mut Vec<u8>, place: Index) {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b\d[\d.]*").unwrap());
        let start = place.index(input.len() + 1);
        let span = |length: usize| start..input.len().min(start + length);
        let (range, new) = match *self {
            Self::Delete(length) => (span(length), Vec::new()),
            Self::Repeat { length, times } => (span(0), input[span(length)].repeat(times)),
            Self::Overwrite(byte) => (span(1), vec![byte]),
            Self::Insert(token) => (span(0), token.into()),
            Self::ReplaceNextNumber(number) => {
                (NUMBER.find_at(input, start).map_or(span(0), |found| found.range()), number.into())
            }
        };
        input.splice(range, new);
    }
}

/// `parse` says whether it accepted the input. Every seed is one that it accepts.
fn fuzz<S: AsRef<[u8]>>(seeds: &[S], parse: impl Fn(&[u8]) -> bool) {
    if cfg!(target_os = "linux") {
        rlimit::Resource::DATA.set(MEMORY_CAP, MEMORY_CAP).unwrap();
    }
    assert!(seeds.iter().all(|seed| parse(seed.as_ref())));
    // proptest's environment variables override these.
    let config = contextualize_config(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    let damaged = |(seed, changes): &(usize, Vec<(Index, Damage)>)| {
        let mut input = seeds[*seed].as_ref().to_vec();
        changes.iter().for_each(|(place, damage)| damage.apply(&mut input, *place));
        input
    };
    let cases = (0..seeds.len(), vec((any::<Index>(), damage()), 1..4));
    let outcome = TestRunner::new(config).run(&cases, |case| {
        parse(&damaged(&case));
        Ok(())
    });
    if let Err(TestError::Fail(why, case)) = &outcome {
        panic!("{why}, after {:?}, on:\n{}", case.1, damaged(case).escape_ascii());
    }
    outcome.unwrap();
}

fn fuzz_file(seeds: &[&str], load: impl Fn(&Path) -> bool) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("users.csv"), "email\na@x\n").unwrap();
    let path = folder.path().join("input");
    fuzz(seeds, |input| std::fs::write(&path, input).is_ok() && load(&path));
}

fn fixtures(folder: &str) -> Vec<Vec<u8>> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut files: Vec<_> =
        entries.map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect();
    files.sort();
    files
}

fn renders(document: &Document) -> bool {
    let mut options = TextOptions::default();
    (options.details, options.latency, options.uncorrected) = (true, true, true);
    render::document_notes(document);
    let _ = (render::html(document, options), render::markdown(document, options));
    let _ = (render::csv(document), render::json_lines(document));
    render::document(document, options).is_ok()
}

fn compares(input: &[u8]) -> bool {
    let Ok(Imported { found, .. }) = import::read(&String::from_utf8_lossy(input)) else {
        return false;
    };
    let saved =
        |name: &str| Saved { name: Some(name.into()), path: name.into(), found: found.clone() };
    let compared = study::compare(
        vec![saved("a"), saved("a"), saved("b")],
        None,
        &[("a".into(), 1.0)],
        &["5%".parse().unwrap()],
    );
    compared.is_ok_and(|result| renders(&Document::Study(result.into())))
}

#[test]
fn replies() {
    let seeds = [
        "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi",
        "HTTP/1.1 103 Early\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nhi\r\n0\r\nA: b\r\n\r\n",
    ];
    fuzz(&seeds, |input| {
        let decode = |size: usize| {
            let (mut decoder, mut reply) = (Decoder::default(), Reply::default());
            let mut outcomes =
                input.chunks(size).map(|mut piece| decoder.feed(&mut piece, false, &mut reply));
            outcomes.find_map(Result::transpose).and_then(Result::ok)
        };
        assert_eq!(decode(usize::MAX), decode(3));
        decode(usize::MAX).is_some()
    });
}

#[test]
fn requirements_rates_and_urls() {
    let text = |input: &[u8]| String::from_utf8_lossy(input).into_owned();
    fuzz(&["read.p99.9<1.5s", "errors<=1%", "rps>10k"], |input| {
        text(input).parse::<Requirement>().is_ok()
    });
    fuzz(&["100..5k", "0.5"], |input| text(input).parse::<Rate>().is_ok());
    fuzz(&["https://u:p@[::1]:80/a?token=1&b=%41#c"], |input| {
        text(input).parse::<Target>().is_ok_and(|url| !url.to_string().is_empty())
    });
}

#[test]
fn scenarios_and_their_templates() {
    let seed = r#"[data.users]
file = "users.csv"
[vars]
n = "{{ random(1, 9) }}-{{ random_text(3) }}"
[[step]]
once = true
path = "/a/{{ users.email }}?b={{ n | path }}"
json = { a = ["{{ user | number }}", 1.5] }
extract.t = { regex = 'a(.{1,3})' }
[[step]]
weight = 2
path = "/b"
form = { a = "{{ t }}" }
expect = { status = [200], json = { "/a/0" = 1 } }
think = "1ms..2s"
"#;
    fuzz_file(&[seed], |path| Scenario::load(path).is_ok());
}

#[test]
fn data_files_and_url_lists() {
    fuzz_file(&["sep=;\r\nEmail;n\r\n\"a;\"\"b\";1\r\n;\r\nc;2", "email, n\na, 1\n"], |path| {
        let scenario = path.with_extension("toml");
        std::fs::write(&scenario, "data.d.file = 'input'\n[[step]]\npath = '/{{ d.email }}'")
            .unwrap();
        Scenario::load(&scenario).is_ok()
    });
    fuzz_file(&["# c\n/a?b=1\r\nhttp://h:80/c\n"], |path| UrlList::load(path).is_ok());
}

#[test]
fn study_files() {
    let seed = "connections = [1, '2k']\nduration = '1.5s'\nrepeats = 2\nrequire = 'p99<5ms'\n\
        [[target]]\nname = 'a'\nurl = 'h:80'\nprice = 3.5\nstart_timeout = 5\n[[case]]\nname = 'c'\npath = '/1'\n";
    fuzz_file(&[seed], |path| Study::from_file(path).is_ok_and(|study| study.validate().is_ok()));
}

#[test]
fn other_tools_reports() {
    fuzz(&fixtures("tests/study/fixtures"), compares);
}

#[test]
fn result_files() {
    fuzz(&["tests/fixtures/format-1", "tests/fixtures/0.1.0"].map(fixtures).concat(), |input| {
        compares(input);
        Document::from_json(&String::from_utf8_lossy(input))
            .is_ok_and(|document| renders(&document))
    });
}
