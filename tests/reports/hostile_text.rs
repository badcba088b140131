//! Names from users stay text, and secrets stay out.

use crate::samples::{self, HOSTILE};
use crate::support::{Folder, Response, Server};
use crate::{between, chart, csv_rows, report, throng};
use throng::results::{Warning, WarningCode};

const SHOWN: &str = r"=1+1|</script><img src=x onerror=alert(1)>\u{1b}[31m\u{9b}0m";

/// A run and a study that hold the text wherever they can.
pub fn files(folder: &Folder) -> [String; 2] {
    let saved = std::fs::read_to_string(samples::scenario_run(folder, HOSTILE)).unwrap();
    let mut run = throng::RunResult::from_json(&saved).unwrap();
    run.url += HOSTILE;
    run.environment.cpu_model = Some(HOSTILE.into());
    run.warnings.push(Warning { code: WarningCode::TargetDied, message: HOSTILE.into() });
    [
        folder.write("hostile.json", run.to_json()),
        samples::study(folder, &[HOSTILE, "b"], &[1, 2], 2),
    ]
}

#[test]
fn markup_formulas_and_escapes_stay_text_in_every_format() {
    let folder = Folder::new();
    let [run, study] = files(&folder);
    for file in [&run, &study] {
        let [text, page, markdown, csv, lines, json, image, junit] =
            ["text", "html", "md", "csv", "jsonl", "json", "svg", "xml"]
                .map(|format| report(&format!("--details --format {format}"), file));
        let outputs = [&text, &page, &markdown, &csv, &lines, &json, &image, &junit];
        assert!(outputs.iter().all(|all| !all.contains(['\x1b', '\u{9b}'])));
        assert!(json.contains(r"\u001b[31m\u009b0m"));
        assert!(!page.contains("<img") && page.contains("&lt;/script&gt;&lt;img"));
        assert!(!image.contains("<img") && image.contains("&lt;/script&gt;&lt;img"));
        assert!(!junit.contains("<img"));
        assert_eq!(page.matches("<script").count(), page.matches("</script>").count());
        assert_eq!(csv_rows(&csv)[0]["target"], format!("'{SHOWN}"));

        let prose = markdown.lines().filter(|line| !line.starts_with("    "));
        assert!(prose.clone().all(|line| !line.contains('<')) && prose.count() > 10);
        for table in markdown.split("\n\n").filter(|part| part.starts_with('|')) {
            let columns = |row: &str| row.replace(r"\|", "").matches('|').count();
            let header = columns(table.lines().next().unwrap());
            assert!(table.lines().all(|row| columns(row) == header), "{table}");
        }
    }
    assert_eq!(chart(&report("--format html", &study), "Throughput")["series"][0]["name"], SHOWN);
}

#[test]
fn the_command_has_no_secret_and_runs_again() {
    let (folder, server) = (Folder::new(), Server::always(Response::ok()));
    let url = server.url().replace("://", "://me:s3cret@") + "?token=s3cret&page=2";
    for (command, requests) in [("-n 6 -c 2", 6), ("sweep -n 3 -c 1,2 --repeats 2 --warmup 0", 12)]
    {
        let secrets = ["-H", "X-Key: s3cret", "-H", "Accept: it's; $(this)", "--body", "s3cret"];
        let outputs = ["-o", &folder.path("a.html"), "-o", &folder.path("a.md")];
        let before = server.seen().requests.len();
        throng(command).args(secrets).args(outputs).args(["-m", "PUT", &url]).run().exits(0);
        let sent = server.seen().requests.len() - before;
        let markdown = folder.read("a.md");
        assert!(!markdown.contains("s3cret") && !folder.read("a.html").contains("s3cret"));

        let rebuilt = between(&markdown, "\n    throng ", "\n").next().unwrap();
        throng("").args(shlex::split(rebuilt).unwrap()).run().exits(0);
        let seen = server.seen();
        // A sweep's probes are not the user's request.
        let last = seen.requests[before + sent..]
            .iter()
            .rfind(|request| request.method() == "PUT")
            .unwrap();
        let puts = seen.requests[before..].iter().filter(|request| request.method() == "PUT");
        assert_eq!(puts.count(), 2 * requests, "{rebuilt}");
        assert_eq!(last.header("accept"), Some("it's; $(this)"));
        assert_eq!(last.header("x-key"), Some("REDACTED"));
    }
}
