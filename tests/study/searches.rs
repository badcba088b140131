//! `throng search` on several targets, and on a study file.

use throng::results::{Bound, Document, Verdict};
use throng::study::{Study, Target, search_each};
use throng::{Plan, Stop};

use crate::simulator::*;
use crate::support::{Folder, Response, Server};
use crate::{saved_json, throng, with_study};

/// A healthy server passes the top of this range at the second step.
const QUICK: &str = "search -R 99..100 -d 300ms --require p99<10s";

#[test]
fn each_rate_is_held_against_the_baselines() {
    let servers = [
        ("base", 1000.0, Verdict::Baseline),
        ("same", 1010.0, Verdict::Inconclusive),
        ("fast", 3000.0, Verdict::Faster),
        ("slow", 500.0, Verdict::Slower),
        ("hopeless", 0.0, Verdict::Slower),
        ("redirect", 9000.0, Verdict::Unlike),
        ("endless", 1e9, Verdict::Faster),
    ];
    let targets = servers.map(|(name, ..)| Target::new(name, "server.invalid".parse().unwrap()));
    let mut study = Study::new(targets.into()).unwrap();
    study.base.requirements = vec!["p99<50ms".parse().unwrap()];
    study.rates = vec!["1..20k".parse().unwrap()];
    let mut runner = Simulator(|plan: &Plan| {
        let (name, capacity, _) =
            servers.iter().find(|it| plan.label.as_deref() == Some(it.0)).unwrap();
        let (rate, status) =
            (plan.rate.unwrap().start(), if *name == "redirect" { 301 } else { 200 });
        Ok(answered(plan, status, rate, if rate > *capacity { 900.0 } else { 20.0 }))
    });
    let result = search_each(&study, &mut runner, &Stop::default(), &mut |_, _, _| {}).unwrap();
    let rows = &result.searches;
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.verdict)), servers.map(|it| it.2));
    for (row, truth) in rows[1..].iter().zip([1.01, 3.0, 0.5]) {
        assert!(row.ratio.low <= Some(truth) && Some(truth) <= row.ratio.high, "{:?}", row.ratio);
    }
    assert_eq!([rows[4].ratio.value, rows[5].ratio.value], [None; 2]);
    assert_eq!(rows[6].ratio.bound, Some(Bound::AtLeast));

    let document = Document::Searches(result.into());
    assert_eq!(Document::from_json(&document.to_json()).unwrap(), document);
    let text = throng::render::markdown(&document, Default::default()).unwrap();
    assert!(
        text.contains("at least 20,000 for endless") && text.contains("none for hopeless"),
        "{text}"
    );
    assert_eq!(throng::render::csv(&document).lines().count(), 1 + servers.len());
}

#[test]
fn several_urls_give_one_result_and_one_url_a_plain_search() {
    let (good, bad) = (Server::always(Response::ok()), Server::always(Response::status(500)));
    let [good, bad] = [format!("good={}", good.url()), format!("bad={}", bad.url())];
    let both = saved_json(throng(QUICK).args([&bad, &good, "--baseline", "good"]));
    both.exits(3).is("kind", "searches").is("searches.0.search.max_rate", 100.0);
    both.is("searches.1.target", "bad").is("searches.1.search.confirmed", false);
    let one = saved_json(throng(QUICK).arg(&good));
    one.exits(0).is("kind", "search").is("runs.0.label", "good");
}

#[test]
fn a_study_is_reset_before_each_step_and_a_failure_loses_no_other_target() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let text = format!(
        "connections = [1, 2]\n[[target]]\nname = 't'\nurl = '{}'\nmatrix.code = [0, 1]\n\
         reset = 'echo >> {{{{ code }}}}.log; exit {{{{ code }}}}'\nversion = 'echo 1.2'",
        server.url()
    );
    let outcome = with_study(&folder, QUICK, &text);
    outcome.exits(3).is("searches.0.search.confirmed", true).is("searches.0.version", "1.2");
    let steps = outcome.get("searches.0.search.steps").as_array().unwrap();
    assert_eq!(folder.read("0.log").len(), steps.len());
    outcome.is("searches.1.parameters.code", 1).says("its reset command failed");
}

#[test]
fn a_requirement_on_a_once_step_has_a_figure() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let steps = "[[step]]\nname = 'login'\npath = '/in'\nonce = true\n[[step]]\npath = '/'";
    let flags = ["--require", "login.p99<10s", "--scenario", &folder.write("s.toml", steps)];
    for (command, checks) in [
        (QUICK, "runs.0.requirements.1"),
        ("sweep -d 300ms -R 100 --repeats 1", "points.0.requirements.0"),
    ] {
        let command = || throng(command).args(flags).arg("-c2").arg(server.url());
        saved_json(command()).exits(0).within(&format!("{checks}.measured"), 0.0..);
        command().arg("--warmup=1s").run().refuses("would use up the once step login");
    }
}
