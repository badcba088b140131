//! Our files, read by the programs that they are for.

use crate::support::{Folder, program};
use crate::{hostile_text, report, samples};

/// Prints what HdrHistogram itself makes of a saved histogram.
const PRINT_DISTRIBUTION: &str = r#"
public class Print {
    public static void main(String[] args) throws Exception {
        var bytes = java.nio.ByteBuffer.wrap(java.util.Base64.getDecoder().decode(args[0]));
        org.HdrHistogram.Histogram.decodeFromCompressedByteBuffer(bytes, 0)
            .outputPercentileDistribution(System.out, 1e6);
    }
}"#;

#[test]
#[ignore = "needs a JDK and libhdrhistogram-java"]
fn hgrm_is_what_hdrhistogram_prints_for_the_same_samples() {
    let (folder, mut run) = (Folder::new(), samples::measured());
    // With a prime count, no percentile falls between two samples.
    let mut latency = throng::metrics::Distribution::default();
    (1..=10_007).for_each(|n| latency.record(200_000 + n * n, 1));
    run.histograms.latency_ns = latency.encode();
    let ours = report("--format hgrm", &folder.write("run.json", run.to_json()));
    let java = program("java").args(["-cp", "/usr/share/java/hdrhistogram.jar"]);
    let java = java.arg(folder.write("Print.java", PRINT_DISTRIBUTION));
    let theirs = java.arg(run.histograms.latency_ns.unwrap().hdr).run().exits(0).stdout.clone();

    assert_eq!(ours.lines().count(), theirs.lines().count(), "{ours}\n{theirs}");
    for (our_line, their_line) in ours.lines().zip(theirs.lines()) {
        let words = |line: &'_ str| -> Vec<String> {
            line.split([' ', ',', ']']).filter(|word| !word.is_empty()).map(Into::into).collect()
        };
        let (our_words, their_words) = (words(our_line), words(their_line));
        assert_eq!(our_words.len(), their_words.len(), "{our_line}\n{their_line}");
        for (a, b) in our_words.iter().zip(&their_words).filter(|(a, b)| a != b) {
            // throng keeps the exact mean and extremes, and gives the sample's deviation.
            let [a, b] = [a, b].map(|word| word.parse::<f64>().unwrap());
            assert!((a - b).abs() <= 0.002 + 0.01 * b, "{our_line}\n{their_line}");
        }
    }
}

#[test]
#[ignore = "needs cmark-gfm"]
fn githubs_markdown_parser_finds_tables_and_no_markup_in_names() {
    let folder = Folder::new();
    for file in hostile_text::files(&folder) {
        let markdown = folder.write("report.md", report("--format md", &file));
        let parser = program("cmark-gfm").args(["--unsafe", "-e", "table", "-e", "autolink"]);
        let page = parser.arg(markdown).run();
        page.exits(0).prints(
            r">=1+1|&lt;/script&gt;&lt;img src=x onerror=alert(1)&gt;\u{1b}[31m\u{9b}0m</td>",
        );
        assert!(!page.stdout.contains("<img") && !page.stdout.contains("</script>"));
    }
}
