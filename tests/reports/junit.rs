//! JUnit XML: its tests fail just when the command does.

use crate::support::{Folder, Response, Server};
use crate::{between, fixture, report, samples, throng};

/// Each test's name, and the element that tells its outcome.
fn tests(xml: &str) -> Vec<(String, &str)> {
    let tests: Vec<(String, &str)> = between(xml, "<testcase ", "</testcase>")
        .map(|test| {
            let name = between(test, " name=\"", "\"").next().unwrap().replace("&lt;", "<");
            (name, test.split('<').nth(1).unwrap().split([' ', '>']).next().unwrap())
        })
        .collect();
    let [failures, errors] =
        ["failure", "error"].map(|kind| tests.iter().filter(|test| test.1 == kind).count());
    let totals = format!(r#"tests="{}" failures="{failures}" errors="{errors}""#, tests.len());
    assert_eq!(xml.matches(&totals).count(), 2, "{xml}");
    tests
}

fn outcome<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    tests(xml).into_iter().filter(|test| test.0 == name).map(|test| test.1).collect()
}

#[test]
fn each_requirement_of_a_run_or_of_a_row_is_a_test() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    for (command, rows) in [("-n 9 -c 1", 1), ("sweep -n 9 -c 1,2 --repeats 2 --warmup 0", 2)] {
        let gated = throng(command).args(["--require", "p50<50s", "--require", "p99<1us"]);
        gated.args(["-o", &folder.path("a.xml"), &server.url()]).run().exits(3);
        let xml = folder.read("a.xml");
        assert_eq!(outcome(&xml, "p50<50s"), ["system-out"].repeat(rows), "{xml}");
        assert_eq!(outcome(&xml, "p99<1us"), ["failure"].repeat(rows), "{xml}");
    }
}

#[test]
fn a_result_without_an_ok_request_or_an_end_is_not_green() {
    let none_ok = report("--format xml", &samples::run_without_ok(&Folder::new()));
    assert_eq!(outcome(&none_ok, "completes with ok requests"), ["failure"]);
    let killed = report("--format junit", &fixture("killed-sweep"));
    assert_eq!(outcome(&killed, "completes with ok requests"), ["error"]);
}

#[test]
fn a_gate_passes_fails_or_is_undecided_as_its_exit_code_says() {
    for (rate, code, element) in
        [(100.0, 0, "system-out"), (50.0, 3, "failure"), (95.0, 4, "error")]
    {
        let folder = Folder::new();
        let file = samples::cases(&folder, &[("old", &[100.0]), ("new", &[rate])], |_, _| {});
        let gate = throng("compare --max-regression 5% --format xml").arg(file).run();
        assert_eq!(outcome(&gate.exits(code).stdout, "--max-regression 5%"), [element], "{gate}");
    }
    assert_eq!(
        outcome(&report("--format xml", &fixture("compare")), "--max-regression"),
        ["error"]
    );
}

#[test]
fn a_search_is_one_test_whatever_its_steps_did() {
    let folder = Folder::new();
    let saved = std::fs::read_to_string(fixture("search")).unwrap();
    let failed = saved.replace(r#""confirmed": true"#, r#""confirmed": false"#);
    for (json, element) in [(saved, "system-out"), (failed, "failure")] {
        let xml = report("--format xml", &folder.write("search.json", json));
        assert_eq!(Vec::from_iter(tests(&xml).iter().map(|test| test.1)), [element]);
    }
}
