//! `--require`.

use serde_json::Value;

use crate::support::*;

fn judged(server: &Server, requirements: &[&str]) -> Outcome {
    let flags = requirements.iter().flat_map(|requirement| ["--require", requirement]);
    throng("-n 20 -c 2").args(flags).arg(server.url()).json()
}

#[test]
fn each_verdict_has_its_measured_value() {
    let server = Server::always(Response::ok().after(ms(10)));
    let run =
        judged(&server, &["p99<20s", "mean>5ms", "max<20s", "rps>1", "p99.9<20s", "errors<1%"]);
    run.exits(0).says("pass: p99<20s").says("pass: errors<1%");
    let figures = ["latency_ms.p99", "latency_ms.mean", "latency_ms.max", "ok_per_sec"];
    for (index, figure) in figures.into_iter().enumerate() {
        run.is(&format!("requirements.{index}.measured"), run.figure(figure));
    }
}

#[test]
fn one_failed_requirement_is_exit_3() {
    let server = Server::always(Response::ok().after(ms(10)));
    let run = judged(&server, &["errors<1%", "p50<5ms"]);
    run.exits(3).says("FAIL: p50<5ms").has(&[("requests.ok", 20)]);
    run.is("requirements.0.passed", true).is("requirements.1.passed", false);
}

#[test]
fn errors_are_failed_and_not_ok_requests_and_rps_leaves_them_out() {
    let server = Server::start(|request| match request.number % 4 {
        0 => Response::status(503),
        1 => Response::nothing().then_close(),
        _ => Response::ok(),
    });
    let run = judged(&server, &["errors<30%", "rps>0"]);
    run.exits(3).is("requirements.0.measured", 50.0);
    run.is("requirements.1.measured", run.figure("ok_per_sec"));
}

#[test]
fn a_requirement_on_a_missing_figure_fails() {
    let run = judged(&Server::always(Response::nothing().then_close()), &["p99<20s"]);
    run.exits(3).is("requirements.0.passed", false).is("requirements.0.measured", Value::Null);
}
