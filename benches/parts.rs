//! The two pieces of user-space work that every request pays for: decoding and recording.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use throng::internals::{Decoder, Reply};
use throng::metrics::{Snapshot, Timing};

const HEAD: &str = "HTTP/1.1 200 OK\r\nServer: nginx\r\nDate: Mon, 04 Jan 2027 10:00:00 GMT\r\nContent-Type: text/plain\r\n";

fn decoder(criterion: &mut Criterion) {
    let small = format!("{HEAD}Content-Length: 13\r\n\r\nHello, World!");
    let extra: String =
        (0..16).map(|n| format!("X-Header-{n}: a value of a usual length\r\n")).collect();
    let inputs = [
        ("small", 1, small.clone()),
        ("20 headers", 1, format!("{HEAD}{extra}Content-Length: 13\r\n\r\nHello, World!")),
        (
            "chunked",
            1,
            format!(
                "{HEAD}Transfer-Encoding: chunked\r\n\r\n{}0\r\n\r\n",
                "5\r\nHello\r\n".repeat(8)
            ),
        ),
        ("16 pipelined", 16, small.repeat(16)),
    ];
    let mut group = criterion.benchmark_group("decoder");
    for (name, replies, input) in inputs {
        let (mut decoder, mut reply) = (Decoder::default(), Reply::default());
        group.throughput(Throughput::Elements(replies)).bench_function(name, |bencher| {
            bencher.iter(|| {
                let mut rest = black_box(input.as_bytes());
                for _ in 0..replies {
                    assert!(matches!(decoder.feed(&mut rest, false, &mut reply), Ok(Some(_))));
                }
            });
        });
    }
}

fn recorder(criterion: &mut Criterion) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut second = Snapshot::default();
    criterion.bench_function("recorder/one request", |bencher| {
        bencher.iter(|| {
            second.tally.complete(black_box(200), Ok(()));
            second.tally.timings[Timing::Latency].record(random.u64(20_000..20_000_000), 1);
        });
    });
    let mut total = Snapshot::default();
    criterion.bench_function("recorder/one interval", |bencher| {
        bencher.iter(|| {
            total.merge(&second);
            second.tally.timings[Timing::Latency].summary()
        });
    });
}

criterion_group!(parts, decoder, recorder);
criterion_main!(parts);
