#!/bin/sh
# A table over -c, made with jq: examples/sweep.sh URL [FLAGS...]
# `throng sweep` does this with repeats and intervals. This shows how to script single runs.
set -eu
url=${1:?usage: sweep.sh URL [FLAGS...]}
shift

printf 'connections\tok_per_sec\tp50_ms\tp99_ms\terrors\n'
for connections in 1 10 100; do
    # Not in the pipe, where a failed run would not end the script.
    result=$("${THRONG:-throng}" -c "$connections" -d 5s --json "$@" "$url")
    printf '%s' "$result" | jq -r '
        [.plan.connections, (.ok_per_sec | round), .latency_ms.p50, .latency_ms.p99,
         .requests.failed + .requests.completed - .requests.ok] | @tsv'
done
