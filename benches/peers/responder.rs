//! A server that does as little as it can, so that the generator is what is measured.

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

const REPLY: &[u8] = b"HTTP/1.1 200 OK\r\nServer: minimal\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, World!";
const DEEPEST: usize = 128;

pub fn serve(port: u16) -> Result<()> {
    let replies = &*REPLY.repeat(DEEPEST).leak();
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        let socket = TcpSocket::new_v4()?;
        socket.set_nodelay(true)?;
        socket.bind(([127, 0, 0, 1], port).into())?;
        let listener = socket.listen(4096)?;
        loop {
            tokio::spawn(answer(listener.accept().await?.0, replies));
        }
    })
}

/// The benchmark's requests have no body and arrive whole, so each empty line ends one.
async fn answer(mut stream: TcpStream, replies: &[u8]) -> std::io::Result<()> {
    let ends = memchr::memmem::Finder::new("\r\n\r\n");
    let mut requests = [0; 2048];
    loop {
        let length = stream.read(&mut requests).await?;
        if length == 0 {
            return Ok(());
        }
        stream
            .write_all(&replies[..ends.find_iter(&requests[..length]).count() * REPLY.len()])
            .await?;
    }
}
