//! Every pair of features works against nginx, or is refused before any request is sent.

use crate::support::*;

const REQUESTS: usize = 8;

/// The pairs that cannot work. Any other refusal is a fault.
const REFUSED: [(&str, &str); 12] = [
    ("script", "scenario"),
    ("script", "urls"),
    ("script", "pipeline"),
    ("scenario", "urls"),
    ("scenario", "pipeline"),
    ("scenario", "body"),
    ("pipeline", "http2"),
    ("pipeline", "hyper"),
    ("pipeline", "close"),
    ("http2", "close"),
    ("sweep", "hgrm"),
    ("sweep", "shard"),
];

#[test]
#[ignore = "needs nginx"]
fn each_pair_works_or_is_refused_up_front() {
    let folder = Folder::new();
    let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let directives = format!(
        "ssl_certificate {}; ssl_certificate_key {}; location / {{ return 200 'hi'; }}",
        folder.write("cert.pem", identity.cert.pem()),
        folder.write("key.pem", identity.signing_key.serialize_pem())
    );
    let servers = ["", "ssl", "http2", "ssl http2"].map(|listen| Nginx::start(listen, &directives));

    let script =
        folder.write("a.lua", "function request() return wrk.format(nil, wrk.path .. '/a') end");
    let mut features = vec![
        ("script", format!("-s {script}")),
        ("scenario", format!("--scenario {}", folder.write("a.toml", "[[step]]\npath = '/a'"))),
        ("urls", format!("--urls {}", folder.write("urls", "/a\n/b"))),
        ("rate", "-R 500".into()),
        ("pipeline", "--pipeline 2".into()),
        ("tls", "--insecure".into()),
        ("http2", "--http2 --streams 2".into()),
        ("hyper", "--client hyper".into()),
        ("portable", "--io portable".into()),
        ("close", "--no-keepalive".into()),
        ("body", "--body x".into()),
        ("sweep", "--repeats 1 --warmup 0".into()),
        ("shard", "--shard 0/2".into()),
        ("details", "--details -L --require errors=0".into()),
        ("jsonl", "--format jsonl".into()),
    ];
    let formats = ["json", "md", "csv", "html", "hgrm"];
    features.extend(
        formats.map(|format| (format, format!("-o {}", folder.path(&format!("out.{format}"))))),
    );

    // By the path that each pair is given: how many requests nginx must have seen.
    let mut expected = Vec::new();
    for (index, (first, first_flags)) in features.iter().enumerate() {
        for (second, second_flags) in &features[index + 1..] {
            let has = |name: &str| [*first, *second].contains(&name);
            let server = &servers[usize::from(has("tls")) + 2 * usize::from(has("http2"))];
            let scheme = if has("tls") { "https" } else { "http" };
            let path = format!("/{first}-{second}.");
            let command = if has("sweep") { "sweep " } else { "" };
            let flags = format!("{command}-c 2 -n {REQUESTS} {first_flags} {second_flags}");
            let run = throng(&flags).arg(format!("{scheme}://{}{path}", server.address())).run();

            if REFUSED.contains(&(first, second)) {
                run.refuses("");
                expected.push((path, 0..=0));
                continue;
            }
            run.exits(0);
            for format in formats.into_iter().filter(|format| has(format)) {
                assert!(folder.read(&format!("out.{format}")).len() > 100, "{flags}");
                std::fs::remove_file(folder.path(&format!("out.{format}"))).unwrap();
            }
            let count = if has("shard") { REQUESTS / 2 } else { REQUESTS };
            // A sweep also asks whether the server is at rest.
            expected
                .push((path, if has("sweep") { count + 2..=usize::MAX } else { count..=count }));
        }
    }
    let log: Vec<_> = servers.into_iter().flat_map(Nginx::finish).collect();
    assert!(log.iter().all(|entry| entry["status"] == 200));
    for (path, count) in expected {
        let seen =
            log.iter().filter(|entry| entry["request"].as_str().unwrap().contains(&path)).count();
        assert!(count.contains(&seen), "nginx saw {seen} requests for {path}");
    }
}
