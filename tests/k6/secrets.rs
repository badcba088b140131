//! `-e` values and setup data reach the server, and no output or file.

use crate::*;

#[test]
fn secrets_are_masked_wherever_a_script_lets_them_slip() {
    let script = Script::new(
        "export const setup = () => http.get(`${URL}/json`).json();
        export default ({ token }) => {
          check(http.get(`${URL}/status/500?${token}`, { headers: { 'X-A': __ENV.WORD } }), { [`as ${token} ${__ENV.WORD}`]: false });
          http.get(`nowhere/${token}`);
          throw new Error(`lost ${token} ${encodeURIComponent(__ENV.WORD)}`);
        };
        export const handleSummary = (data) => ({ stdout: JSON.stringify(data) });",
    );
    let files =
        ["export.json", "run.json", "run.html", "samples.txt"].map(|name| script.folder.path(name));
    let run = script
        .run("-e WORD=open/sesame")
        .args(["--summary-export", &files[0], "-o", &files[1], "-o", &files[2]])
        .run();
    let hosted =
        script.hosted("-n 4 -c 1 --env WORD=open/sesame").args(["--samples", &files[3]]).json();
    run.exits(0).says("lost REDACTED REDACTED");
    let saved = files.map(|path| std::fs::read_to_string(path).unwrap()).concat();
    let all = format!("{saved}{}{}{}{}", run.stdout, run.stderr, hosted.stdout, hosted.stderr);
    assert!(!all.contains("s3cr3t") && !all.contains("sesame"), "{all}");
    let sent = &script.server.seen().requests[1];
    assert_eq!(
        (sent.path(), sent.header("x-a")),
        ("/status/500?s3cr3t-t0ken-value", Some("open/sesame"))
    );
}

#[test]
fn a_secret_in_the_tags_of_a_threshold_is_masked() {
    let script = Script::new(
        "const [a, b] = [__ENV.A, __ENV.B].map((key) => `http_reqs{key:${key}}`);
        export const options = { thresholds: { [a]: ['count==1'], [b]: ['count==1'] } };
        export default () => http.get(URL, { tags: { key: __ENV.A } });
        export const handleSummary = ({ metrics }) =>
          ({ stdout: `${metrics[a].values.count} and ${metrics[b].values.count} of ${Object.keys(metrics)}` });",
    );
    let files = ["export.json", "run.json"].map(|name| script.folder.path(name));
    let run = script
        .run("-e A=sesame-one -e B=sesame-two")
        .args(["--summary-export", &files[0], "-o", &files[1]])
        .run();
    run.exits(99).prints("1 and 0 of ").says("crossed: http_reqs{key:REDACTED*} count==1");
    let saved = files.map(|path| std::fs::read_to_string(path).unwrap()).concat();
    let all = format!("{saved}{}{}", run.stdout, run.stderr);
    assert!(!all.contains("sesame"), "{all}");
}
