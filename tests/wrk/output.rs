//! wrk2's blocks, and where a script's own output goes.

use crate::support::*;
use crate::{Script, hello, piped};

const TALKER: &str = "print('file')
    function setup() io.write('setup\\n') end
    function init() print('init') end
    function response() print('response'); wrk.thread:stop() end
    function done() io.write('done\\n') end";
const BEFORE: &str = "file\nfile\nsetup\ninit\nfile\nsetup\ninit\n";

#[test]
fn script_output_and_the_report_keep_their_order_on_a_pipe() {
    let (server, script) = (hello(), Script::new(TALKER));
    let run = piped(script.on(&server, throng("-t2 -c2"))).run();
    let start = format!(
        "{BEFORE}Running 10s test @ {}\n  2 threads and 2 connections\n\
         response\nresponse\n  Thread Stats",
        server.url()
    );
    assert!(run.stdout.starts_with(&start) && run.stdout.ends_with("B\ndone\n"), "{run}");
    assert_eq!(run.stderr, "");
}

#[test]
fn with_json_script_output_goes_to_stderr() {
    let run = piped(Script::new(TALKER).on(&hello(), throng("-t2 -c2"))).json();
    assert_eq!(run.all_ok(2).stderr, format!("{BEFORE}response\nresponse\ndone\n"));
}

/// Checks one of wrk2's blocks against the JSON's `figures`, and gives the text after it.
fn after_block<'a>(text: &'a str, title: &str, saved: &Outcome, figures: &str) -> &'a str {
    let figure = |name: &str| saved.figure(&format!("{figures}.{name}"));
    let (block, rest) = text.split_once(&format!("\n{}\n", "-".repeat(58))).unwrap();
    let lines: Vec<_> = block.lines().collect();
    assert_eq!(lines[0], format!("  Latency Distribution (HdrHistogram - {title})"));
    let labels: String = lines[1..9].iter().map(|line| &line[..8]).collect();
    assert_eq!(labels, " 50.000% 75.000% 90.000% 99.000% 99.900% 99.990% 99.999%100.000%");
    assert!(lines[1..9].iter().all(|line| line.len() == 18), "{block}");
    let heading = "       Value   Percentile   TotalCount 1/(1-Percentile)";
    assert_eq!(lines[9..13], ["", "  Detailed Percentile spectrum:", heading, ""]);

    let (rows, footer) = lines[13..].split_at(lines.len() - 16);
    let fractions = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.775];
    for (index, fraction) in fractions.into_iter().enumerate() {
        assert_eq!(rows[index][12..25], format!(" {fraction:12.6}"));
        assert_eq!(rows[index][38..], format!(" {:12.2}", 1.0 / (1.0 - fraction)));
    }
    for (row, name) in [(5, "p50"), (10, "p75")] {
        assert_eq!(rows[row][..12], format!("{:12.3}", figure(name)));
    }
    let max = format!("{:12.3}", figure("max"));
    assert_eq!(rows[rows.len() - 1], format!("{max}     1.000000           40          inf"));
    let mean: f64 = footer[0].strip_prefix("#[Mean    = ").unwrap()[..12].trim().parse().unwrap();
    assert!((mean - figure("mean")).abs() < 0.001 && footer[0][24..].starts_with(", StdDeviation"));
    assert_eq!(footer[1], format!("#[Max     = {max}, Total count    =           40]"));
    assert!(footer[2].starts_with("#[Buckets = ") && footer[2].ends_with("=         2048]"));
    rest
}

#[test]
fn a_rate_brings_wrk2s_blocks() {
    // Slower than the rate, so that the two blocks differ.
    let (server, folder) = (Server::always(Response::ok().after(ms(5))), Folder::new());
    let file = folder.path("run.json");
    for flag in ["-L", "-U", "-k"] {
        let run = throng("-R1000 -n40 -c1 -o").args([&file, flag, &server.url()]).run();
        let saved = throng("report").arg(&file).json();
        let mut rest = run.exits(0).stdout.splitn(6, '\n').last().unwrap();
        if flag != "-k" {
            rest = after_block(rest, "Recorded Latency", &saved, "latency_ms");
        }
        if flag == "-U" {
            let title = "Uncorrected Latency (measured without taking delayed starts into account)";
            rest = after_block(rest.strip_prefix('\n').unwrap(), title, &saved, "service_ms");
        }
        assert!(rest.starts_with("  40 requests in "), "{run}");
    }
}
