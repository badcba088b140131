//! Programs that read wrk's text get the figures of throng's JSON.

use super::installed;
use crate::support::*;

const RANKS: [u8; 4] = [50, 75, 90, 99];

/// The text of a run with every optional line, in a file, and the same run as JSON.
fn report(flags: &str, folder: &Folder) -> (String, Outcome) {
    let server = Server::start(|request| match request.number % 10 {
        0 => Response::status(503),
        1 => Response::raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n").then_close(),
        turn => Response::ok().after(ms(2 * turn as u64)),
    });
    let file = folder.path("run.json");
    let run = throng(&format!("-t2 -c4 -d2s {flags} -o")).args([&file, &server.url()]).run();
    (folder.write("report", &run.exits(0).stdout), throng("report").arg(file).json())
}

/// `read` is the figure at `path`, as far as two decimals of `unit` can hold it.
#[track_caller]
fn agrees(saved: &Outcome, path: &str, read: f64, unit: f64) {
    saved.within(path, read - unit * 0.00501..=read + unit * 0.00501);
}

#[track_caller]
fn agrees_in_ms(saved: &Outcome, name: &str, millis: f64) {
    let unit = if millis < 1000.0 { 1.0 } else { 1000.0 };
    agrees(saved, &format!("latency_ms.{name}"), millis, unit);
}

#[test]
#[ignore = "needs node and the npm package wrk"]
fn the_npm_package_wrk() {
    let code = "const [parser, file] = process.argv.slice(1);
        console.log = () => {};
        process.stdout.write(JSON.stringify(require(parser)(fs.readFileSync(file, 'utf8'))))";
    for flags in ["--latency", "-R100 -L"] {
        let folder = Folder::new();
        let (file, saved) = report(flags, &folder);
        let parser = installed("npm/package/lib/parseWrk.js");
        let read = program("node").args(["-e", code, &parser, &file]).run();
        let compare = |key: &str, path: &str, units: &[(&str, f64)]| {
            let text = read.get(key).as_str().unwrap();
            let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap());
            let unit = units.iter().find(|(name, _)| *name == unit).unwrap().1;
            agrees(&saved, path, number.parse::<f64>().unwrap() * unit, unit);
        };
        let times = [("us", 0.001), ("ms", 1.0), ("s", 1000.0)];
        for (key, name) in [("Avg", "mean"), ("Stdev", "stdev"), ("Max", "max")] {
            compare(&format!("latency{key}"), &format!("latency_ms.{name}"), &times);
        }
        for rank in RANKS {
            compare(&format!("latency{rank}"), &format!("latency_ms.p{rank}"), &times);
        }
        compare("durationActual", "elapsed_s", &[("s", 1.0)]);
        compare("transferTotal", "bytes.read", &[("B", 1.0), ("KB", 1024.0)]);
        agrees(&saved, "requests_per_sec", read.figure("requestsPerSec"), 1.0);
        read.is("readErrors", saved.count("errors.read").to_string());
        saved.has(&[("requests.completed", read.count("requestsTotal"))]);
        saved.has(&[("status.503", read.count("non2xx3xx"))]);
    }
}

#[test]
#[ignore = "needs python3 and the PyPI packages wrktools and wrk2img"]
fn the_python_packages_wrktools_and_wrk2img() {
    let reader = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/wrk/real/read_report.py");
    for flags in ["--latency", "-R100 -L"] {
        let folder = Folder::new();
        let (file, saved) = report(flags, &folder);
        let packages = installed("python");
        let read =
            program("python3").args([reader, &packages, &file]).env("PYTHONPATH", &packages).run();
        read.exits(0).has(&[
            ("wrktools.threads", 2),
            ("wrktools.connections", 4),
            ("wrktools.total.requests", saved.count("requests.completed")),
            ("wrktools.socket_errors.read_errors", saved.count("errors.read")),
            ("wrktools.not_successful_responses", saved.count("status.503")),
        ]);
        saved.is("url", format!("http://{}/", read.get("wrk2img.site").as_str().unwrap()));
        for path in ["wrktools.requests_per_second", "wrk2img.rate"] {
            agrees(&saved, "requests_per_sec", read.figure(path), 1.0);
        }
        for (key, name) in [("avg", "mean"), ("stdev", "stdev"), ("max", "max")] {
            agrees_in_ms(&saved, name, read.figure(&format!("wrktools.latency.{key}.ms")));
        }
        for table in ["wrktools_ms", "wrk2img.ms"] {
            for rank in RANKS {
                agrees_in_ms(&saved, &format!("p{rank}"), read.figure(&format!("{table}.{rank}")));
            }
        }
        if flags.contains("-R") {
            let count = saved.count("histograms.latency_ns.count");
            read.has(&[("wrktools.detailed_percentile_spectrum.total_count", count)]);
            // Only the spectrum has this row.
            agrees_in_ms(&saved, "p95", read.figure("wrk2img.ms.95"));
        }
    }
}
