//! What is compared with what, and what a report concludes from it.

use throng::results::{Document, Load, StepFigures, StudyResult, Verdict, WarningCode};
use throng::study::Case;
use throng::{Plan, RunResult, render};

use crate::compare::compare;
use crate::gate::{paced, with_errors};
use crate::simulator::{answered, name, simulate, study, text, warned};
use crate::support::{Folder, Response, Server, ms};
use crate::throng;

fn headline(study: &StudyResult) -> String {
    let page = render::markdown(&Document::Study(study.clone().into()), Default::default());
    page.unwrap().lines().nth(2).unwrap().into()
}

fn sweep_of(a: Response, b: Response, folder: &Folder) -> crate::support::Outcome {
    let [a, b] = [a, b].map(Server::always);
    let files = ["txt", "md", "html", "csv"].map(|format| folder.path(&format!("out.{format}")));
    throng("sweep -c 2 -n 10 --warmup 0")
        .args([format!("a={}", a.url()), format!("b={}", b.url())])
        .args(files.iter().flat_map(|file| ["-o", file]))
        .json()
}

#[test]
fn a_server_that_only_redirects_is_unlike_in_every_format() {
    let (page, folder) = (Response::ok().after(ms(20)), Folder::new());
    let study = sweep_of(page, Response::new(301, &["Location: /login"], ""), &folder);
    study.exits(0).is("points.1.verdict", "unlike").is("points.1.ratio.value", ());
    study.says("warning[replies_differ]: b at 2 connections: it answers 301 where a answers 200");
    for format in ["txt", "md", "html", "csv"] {
        let report = folder.read(&format!("out.{format}"));
        assert!(report.contains("unlike") && report.contains("replies_differ"), "{report}");
        assert!(format == "csv" || report.contains("301 where a answers 200"), "{report}");
        assert!(!report.contains("b is faster") && !report.contains("b reached"), "{report}");
    }
}

#[test]
fn replies_of_very_different_size_get_the_warning_alone() {
    let study = sweep_of(Response::new(200, &[], [b'x'; 20_000]), Response::ok(), &Folder::new());
    study.says("warning[replies_differ]").within("points.1.ratio.value", 0.0..);
    let alike = sweep_of(Response::new(201, &[], [b'x'; 300]), Response::ok(), &Folder::new());
    assert!(!alike.exits(0).stderr.contains("replies_differ"), "{alike}");
}

#[test]
fn errors_and_a_shared_mix_of_redirects_make_no_target_unlike() {
    let verdict = |a: &[(u16, u64)], b: &[(u16, u64)]| {
        let result = simulate(&study(&["a", "b"], &[10]), |plan| {
            let mut run = answered(plan, 200, 100.0, 1.0);
            run.status = if name(plan) == "a" { a } else { b }.iter().copied().collect();
            run.requests.ok = run.status.range(..400).map(|(_, count)| count).sum();
            run.ok_per_sec = Some(run.requests.ok as f64 / 10.0);
            run
        });
        result.points[1].verdict
    };
    let (page, mixed) = ([(200, 1000)], [(200, 500), (302, 500)]);
    assert_eq!(verdict(&mixed, &[(200, 470), (301, 530)]), Verdict::Inconclusive);
    assert_eq!(verdict(&mixed, &[(500, 500), (302, 500)]), Verdict::Slower);
    assert_eq!(verdict(&page, &[(503, 1000)]), Verdict::Slower);
    assert_eq!(verdict(&page, &mixed), Verdict::Unlike);
    assert_eq!(verdict(&[(304, 1000)], &page), Verdict::Unlike);
    assert_eq!(verdict(&page, &[(429, 950), (301, 50)]), Verdict::Unlike);
}

#[test]
fn a_baseline_that_redirects_wins_nothing() {
    let result = simulate(&study(&["a", "b"], &[10]), |plan| match name(plan) {
        "a" => answered(plan, 301, 6000.0, 1.0),
        _ => answered(plan, 200, 100.0, 1.0),
    });
    assert_eq!(headline(&result), "b cannot be ranked: it answers 200 where a answers 301.");
}

fn with_rates(mut rates: impl Iterator<Item = f64>, names: &[&str], cases: usize) -> String {
    let mut study = study(names, &[10]);
    study.cases = (0..cases).map(|case| Case::new(case.to_string())).collect();
    headline(&simulate(&study, |plan| answered(plan, 200, rates.next().unwrap(), 1.0)))
}

#[test]
fn peaks_that_the_runs_cannot_tell_apart_tie() {
    // The targets take turns as a b, b a, a b.
    let close = [4930.0, 5774.0, 5322.0, 5407.0, 5884.0, 4870.0];
    let tie = with_rates(close.into_iter(), &["a", "b"], 1);
    assert!(tie.starts_with("a and b tie. a reached 5,407 ±"), "{tie}");
    let twice = close.chunks(2).flat_map(|round| [round, round].concat());
    assert!(with_rates(twice, &["a", "b"], 2).starts_with("No target was clearly ahead"));
    let clear = [100.0, 200.0, 300.0, 200.0, 300.0, 100.0, 300.0, 100.0, 200.0];
    let lead = with_rates(clear.into_iter(), &["a", "b", "c"], 1);
    assert!(lead.starts_with("c leads 3 targets. c reached 300 ok requests a second and b"));
}

#[test]
fn at_a_fixed_rate_the_headline_is_about_latency_and_quick_errors_win_nothing() {
    let result = simulate(&paced(study(&["a", "b", "c"], &[10])), |plan| match name(plan) {
        "a" => answered(plan, 200, 100.0, 30.0),
        "b" => answered(plan, 200, 99.9, 10.0),
        _ => with_errors(answered(plan, 200, 100.0, 1.0), 0.9),
    });
    let finding = headline(&result);
    assert!(
        finding.contains("latency at a rate of 100 is 10.0ms for b and 30.0ms for a"),
        "{finding}"
    );
    assert!(finding.contains("b is faster than a: its p50 is 0.33x"), "{finding}");
    assert_eq!(result.points[2].verdict, Verdict::Slower);
}

#[test]
fn a_ratio_and_its_interval_do_not_depend_on_the_baseline() {
    let (mut study, mut random) = (study(&["a", "b", "c"], &[10]), fastrand::Rng::with_seed(1));
    study.repeats = 8;
    let result = simulate(&study, |plan| answered(plan, 200, 100.0 + 50.0 * random.f64(), 1.0));
    let folder = Folder::new();
    let file = folder.write("study.json", result.to_json());
    let [by_b, by_c] = ["b", "c"].map(|name| {
        let other = crate::saved_json(throng("report --baseline").args([name, &file]));
        ["low", "value", "high"].map(|key| other.figure(&format!("points.2.ratio.{key}")))
    });
    assert!(by_b.iter().zip(by_c.iter().rev()).all(|(b, c)| (b * c - 1.0).abs() < 1e-9));
}

#[test]
fn a_latency_names_its_connections_where_the_rate_does_not_tell_the_row() {
    let result = simulate(&paced(study(&["a"], &[10, 50])), |plan| {
        answered(plan, 200, 100.0, plan.connections as f64)
    });
    assert!(headline(&result).contains("p99 50.0ms at a rate of 100 on 50 connections."));
}

#[test]
fn a_step_that_no_run_measured_has_no_rows() {
    let mut result = simulate(&study(&["a"], &[10]), |plan| answered(plan, 200, 100.0, 1.0));
    let point = &mut result.points[0];
    for (name, error_share) in [("login", None), ("page", Some(0.0))] {
        let (ok_per_sec, latency_ms) = (Some(0.0), point.latency_ms);
        point
            .steps
            .insert(name.into(), StepFigures { ok_per_sec, latency_ms, errors: 0, error_share });
    }
    assert!(text(&result).contains("page") && !text(&result).contains("login"));
}

#[test]
fn a_wide_table_breaks_between_words() {
    let mut study = study(&["a", "b"], &[1000]);
    study.targets[1].name = "nginx with workers=16".into();
    let mut rates = [9e3, 1e4, 3e4, 2e4, 4e3, 2e4].into_iter();
    let result = simulate(&study, |plan| {
        warned(answered(plan, 200, rates.next().unwrap(), 12.5), WarningCode::NoisyMachine)
    });
    let report = text(&result);
    let table = report.split("\n\n").next().unwrap();
    assert!(
        table.lines().count() > 4 && table.lines().all(|it| it.chars().count() <= 100),
        "{table}"
    );
    assert!(table.contains("workers=16") && table.contains("inconclusive"), "{table}");
    let is_whole = |word: &str| word.starts_with('(') == word.ends_with(')');
    assert!(table.split_whitespace().all(is_whole), "{table}");
}

#[test]
fn the_knee_lies_below_a_level_where_latency_rose() {
    let pool = |workers: usize| {
        move |plan: &Plan| {
            let rate = plan.connections.min(workers) as f64 * 50.0;
            answered(plan, 200, rate, 1000.0 * plan.connections as f64 / rate)
        }
    };
    let study = study(&["a"], &[10, 100, 1000]);
    let saturated = simulate(&study, pool(200));
    assert_eq!(saturated.targets[0].knee_above, Some(Load::Connections(100)));
    let between = "between 100 and 1,000 connections: latency rose there, from 20.0ms to 100ms";
    assert!(headline(&saturated).contains(between) && !saturated.targets[0].still_rising);
    assert!(headline(&simulate(&study, pool(20))).contains("between 10 and 100 connections"));
    assert!(headline(&simulate(&study, pool(100))).contains("Its knee is at 100 connections"));
    assert!(headline(&simulate(&study, pool(5000))).contains("there or beyond"));
    let held = simulate(&study, |plan| warned(pool(200)(plan), WarningCode::GeneratorBound));
    assert!(held.targets[0].still_rising);
}

#[test]
fn a_scenario_whose_steps_are_all_taken_once_is_measured() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let scenario = folder.write("s.toml", "[[step]]\npath = '/'\nonce = true\n");
    for flags in ["sweep -c 4 -d 9s", "sweep -c 4 -d 9s --warmup 5s"] {
        let study = throng(flags).args(["--scenario", &scenario, &server.url()]).json();
        study.exits(0).has(&[("points.0.runs", 3), ("runs.2.requests.ok", 4)]);
    }
}

#[test]
fn a_log_of_wrk_runs_is_split_by_script_and_by_server() {
    let run = |flags: &str, port: u16| {
        let url = format!("http://127.0.0.1:{port}/");
        format!(
            "$ wrk -t1 -c4 -d1s {flags} {url}\nRunning 1s test @ {url}\n  1 threads and 4 connections\n  \
             900 requests in 1.00s, 1.00MB read\nRequests/sec: 900.00\nTransfer/sec: 1.00MB\n"
        )
    };
    let scripts = compare(&[&[run("", 80), run("-s post.lua", 80), run("", 80)].concat()]);
    scripts.has(&[("points.0.runs", 2), ("points.1.runs", 1)]).is("points.1.case", "-s post.lua");
    let servers = compare(&[&[run("", 81), run("", 82)].concat()]);
    servers.is("points.1.target", "a (http://127.0.0.1:82)").is("points.1.ratio.value", 1.0);
}

#[test]
fn runs_with_other_settings_are_no_repeats() {
    let run = |change: fn(&mut Plan)| -> RunResult {
        let mut plan = Plan::new("server.invalid").unwrap();
        change(&mut plan);
        let mut run = answered(&plan, 200, 100.0, 1.0);
        run.label = "api".into();
        run
    };
    let of = |changes: &[fn(&mut Plan)]| {
        let files: Vec<String> = changes.iter().map(|change| run(*change).to_json()).collect();
        compare(&files.iter().map(String::as_str).collect::<Vec<_>>())
    };
    let piped = of(&[|_| {}, |plan| plan.pipeline = 16, |_| {}, |plan| plan.pipeline = 16]);
    piped.has(&[("points.0.runs", 2), ("points.1.runs", 2)]).is("points.1.target", "api #2");
    piped.warns("unlike_runs").says("pipeline: 16 against 1");
    of(&[|_| {}, |plan| plan.request.method = "PUT".parse().ok()]).is("points.1.case", "-m PUT");
    let ramps =
        of(&[|plan| plan.rate = "0..200".parse().ok(), |plan| plan.rate = "0..900".parse().ok()]);
    ramps.is("points.1.rate_end", 900.0).prints("0..200").prints("0..900");
}
