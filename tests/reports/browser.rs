//! Pages in Chromium. Screenshots are left in `target/tmp/reports`.

use crate::support::{Folder, program};
use crate::{hostile_text, samples, studies, throng};

#[test]
#[ignore = "needs Chromium, Node.js and playwright-core"]
fn every_chart_draws_without_an_error_or_a_request() {
    let folder = Folder::new();
    let nine = ["fpm", "apache", "swoole", "node", "go", "axum", "puma", "gunicorn", "tomcat"];
    let [hostile_run, hostile_study] = hostile_text::files(&folder);
    let rates: [&[f64]; 5] = [&[1e3, 2e3, 3e3], &[2e3, 2e3, 9e3], &[8e3; 3], &[9e3; 3], &[3e4; 3]];
    let five: Vec<_> = nine.into_iter().zip(rates).collect();
    let results = [
        ("three-cases", samples::cases(&folder, &five, |_, _| {}), 24),
        ("one-target", samples::study(&folder, &nine[..1], &[2, 8, 32], 3), 8),
        ("nine-targets", samples::study(&folder, &nine, &[4, 16, 64, 256], 3), 9),
        ("matrix", studies::matrix(&folder, samples::HOSTILE), 12),
        ("hostile-study", hostile_study, 9),
        ("hostile-run", hostile_run, 6),
        ("no-ok", samples::run_without_ok(&folder), 2),
        ("imported", samples::imported(&folder), 5),
        ("search", samples::search(&folder), 2),
    ];
    let kept = format!("{}/reports", env!("CARGO_TARGET_TMPDIR"));
    std::fs::create_dir_all(&kept).unwrap();
    let pages = results.each_ref().map(|(name, file, _)| {
        let outputs = ["html", "svg", "xml"].map(|format| format!("{kept}/{name}.{format}"));
        throng("report")
            .arg(file)
            .args(outputs.iter().flat_map(|path| ["-o", path]))
            .run()
            .exits(0);
        outputs[0].clone()
    });

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reports/browser.cjs");
    let seen = program("node").arg(script).args(pages).run();
    for (index, (_, _, charts)) in results.iter().enumerate() {
        let no_faults: [&str; 0] = [];
        seen.exits(0)
            .is(&format!("{index}.faults"), no_faults)
            .is(&format!("{index}.charts"), *charts)
            .within(&format!("{index}.height"), ..3000.0);
    }
}
