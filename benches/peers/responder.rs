//! A server that does as little as it can, so that the generator is what is measured.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::servers::Endpoint;

const HTTP1_REPLY: &[u8] = b"HTTP/1.1 200 OK\r\nServer: minimal\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, World!";
/// The same fields in HPACK. They use no dynamic table, so they suit one of any size.
const HTTP2_HEAD: &[u8] = b"\x88\x0f\x27\x07minimal\x0f\x10\x0atext/plain\x0f\x0d\x0213";
const BODY: &[u8] = b"Hello, World!";

/// Listens on an address for each of its endpoints. The certificate is in the current folder.
pub fn serve(addresses: &[SocketAddr]) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _inside = runtime.enter();
    for (address, Endpoint { tls, http2, .. }) in addresses.iter().zip(Endpoint::all()) {
        let mut config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![CertificateDer::from_pem_file("cert.pem")?],
                PrivateKeyDer::from_pem_file("key.pem")?,
            )?;
        config.alpn_protocols = vec![if http2 { "h2" } else { "http/1.1" }.into()];
        let config = tls.then(|| Arc::new(config));
        let socket = TcpSocket::new_v4()?;
        socket.set_nodelay(true)?;
        socket.bind(*address)?;
        let listener = socket.listen(4096)?;
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(stream, config.clone(), http2));
            }
        });
    }
    runtime.block_on(std::future::pending())
}

async fn answer(mut stream: TcpStream, tls: Option<Arc<ServerConfig>>, http2: bool) -> Result<()> {
    let mut tls = tls.map(ServerConnection::new).transpose()?.map(Box::new);
    let mut received = vec![0; if http2 { 16 << 10 } else { 2 << 10 }];
    let (mut input, mut output) = (Vec::new(), Vec::new());
    let mut session = if http2 { Session::Preface } else { Session::Http1 };
    loop {
        let length = stream.read(&mut received).await?;
        let mut bytes = &received[..length];
        match &mut tls {
            _ if length == 0 => return Ok(()),
            None => input.extend_from_slice(bytes),
            Some(tls) => {
                while tls.read_tls(&mut bytes)? > 0 {
                    let plain = tls.process_new_packets()?.plaintext_bytes_to_read();
                    tls.reader().take(plain as u64).read_to_end(&mut input)?;
                    if bytes.is_empty() {
                        break;
                    }
                }
            }
        }
        let taken = session.respond(&input, &mut output);
        input.drain(..taken);
        if let Some(tls) = &mut tls {
            encrypt(tls, &mut output)?;
        }
        stream.write_all(&output).await?;
        output.clear();
    }
}

fn encrypt(tls: &mut ServerConnection, bytes: &mut Vec<u8>) -> io::Result<()> {
    tls.writer().write_all(bytes)?;
    bytes.clear();
    while tls.wants_write() {
        tls.write_tls(bytes)?;
    }
    Ok(())
}

/// What a connection expects next. The benchmark's requests to this server have no body.
enum Session {
    Http1,
    Preface,
    Frames,
}

impl Session {
    /// Answers the whole requests in `input`, and says how many bytes they were.
    fn respond(&mut self, input: &[u8], output: &mut Vec<u8>) -> usize {
        const PREFACE: usize = 24;
        match self {
            Self::Http1 => {
                let ends = memchr::memchr_iter(b'\n', input).map(|at| at + 1);
                let ends = ends.filter(|end| input[..*end].ends_with(b"\r\n\r\n"));
                ends.fold(0, |_, end| {
                    output.extend_from_slice(HTTP1_REPLY);
                    end
                })
            }
            Self::Preface if input.len() < PREFACE => 0,
            Self::Preface => {
                *self = Self::Frames;
                frame(output, SETTINGS, 0, &[0; 4], &[]);
                PREFACE + respond_to_frames(&input[PREFACE..], output)
            }
            Self::Frames => respond_to_frames(input, output),
        }
    }
}

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;

/// It ignores flow control: the bodies in flight are far smaller than any client's windows.
fn respond_to_frames(input: &[u8], output: &mut Vec<u8>) -> usize {
    let mut rest = input;
    while let Some((&[a, b, c, kind, flags, ref stream @ ..], after)) =
        rest.split_first_chunk::<9>()
        && let Some((payload, after)) =
            after.split_at_checked(u32::from_be_bytes([0, a, b, c]) as usize)
    {
        match kind {
            HEADERS => {
                frame(output, HEADERS, END_HEADERS, stream, HTTP2_HEAD);
                frame(output, DATA, END_STREAM, stream, BODY);
            }
            SETTINGS if flags != ACK => frame(output, SETTINGS, ACK, stream, &[]),
            PING if flags != ACK => frame(output, PING, ACK, stream, payload),
            _ => {}
        }
        rest = after;
    }
    input.len() - rest.len()
}

#[inline]
fn frame(output: &mut Vec<u8>, kind: u8, flags: u8, stream: &[u8; 4], payload: &[u8]) {
    output.extend_from_slice(&[0, 0, payload.len() as u8, kind, flags]);
    output.extend_from_slice(stream);
    output.extend_from_slice(payload);
}
