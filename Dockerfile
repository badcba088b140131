# The image for `throng cluster --engine kubernetes`; see docs/cluster.md.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin throng

# The C library and the root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/throng /usr/local/bin/throng
ENTRYPOINT ["throng"]
