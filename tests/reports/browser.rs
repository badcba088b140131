//! Pages in Chromium. Screenshots are left in `target/tmp/reports`.

use crate::support::{Folder, program};
use crate::{hostile_text, samples, throng};

#[test]
#[ignore = "needs Chromium, Node.js and playwright-core"]
fn every_chart_draws_without_an_error_or_a_request() {
    let folder = Folder::new();
    let nine = ["fpm", "apache", "swoole", "node", "go", "axum", "puma", "gunicorn", "tomcat"];
    let [hostile_run, hostile_study] = hostile_text::files(&folder);
    let results = [
        ("one-target", samples::study(&folder, &nine[..1], &[2, 8, 32], 3), 9),
        ("nine-targets", samples::study(&folder, &nine, &[4, 16, 64, 256], 3), 10),
        ("hostile-study", hostile_study, 10),
        ("hostile-run", hostile_run, 6),
        ("no-ok", samples::run_without_ok(&folder), 3),
        ("imported", samples::imported(&folder), 5),
        ("search", samples::search(&folder), 3),
    ];
    let kept = format!("{}/reports", env!("CARGO_TARGET_TMPDIR"));
    std::fs::create_dir_all(&kept).unwrap();
    let pages = results.each_ref().map(|(name, file, _)| {
        let page = format!("{kept}/{name}.html");
        throng("report").args([file, "-o", &page]).run().exits(0);
        page
    });

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reports/browser.cjs");
    let seen = program("node").arg(script).args(pages).run();
    for (index, (_, _, charts)) in results.iter().enumerate() {
        let no_faults: [&str; 0] = [];
        seen.exits(0)
            .is(&format!("{index}.faults"), no_faults)
            .is(&format!("{index}.charts"), *charts);
    }
}
