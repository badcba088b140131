//! What must hold while the kernel works behind the driver's back. Each test checks the slots
//! and the bytes, and is worth running under a sanitizer too.

use std::io::{IoSlice, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::task::Context;
use std::time::Instant;

use super::*;
use crate::net::driver::{Received, Socket as _};
use crate::net::kernel::Then;

/// More than the ring has receive buffers.
const MANY: usize = 300;

/// A driver that is turned by hand, so that a test decides what the kernel has seen.
struct Fixture {
    driver: Rc<Uring>,
    listener: TcpListener,
}

impl Fixture {
    fn new() -> Self {
        rlimit::increase_nofile_limit(4096).unwrap();
        let driver = Uring::start(Ring::new().expect("io_uring")).unwrap();
        Self { driver, listener: TcpListener::bind("127.0.0.1:0").unwrap() }
    }

    fn connect(&self) -> (Socket, TcpStream) {
        let ours = TcpStream::connect(self.listener.local_addr().unwrap()).unwrap();
        ours.set_nonblocking(true).unwrap();
        ours.set_nodelay(true).unwrap();
        let (peer, _) = self.listener.accept().unwrap();
        peer.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        (self.driver.adopt(ours.into(), SocketKind { tcp: true, short_lived: false }), peer)
    }

    fn slots(&self) -> usize {
        self.driver.table.borrow().slots.len()
    }

    /// What the thread does when no task can run.
    fn idle(&self) {
        self.driver
            .table
            .borrow_mut()
            .wait(crate::net::Moment::now() + Duration::from_millis(1), Duration::ZERO);
    }

    /// Submits and completes, and leaves the buffers with their sockets.
    fn turn(&self) {
        self.driver.table.borrow_mut().turn(Then::Collect);
    }

    fn until<T>(&self, mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>) -> T {
        let began = Instant::now();
        loop {
            if let Poll::Ready(value) = poll(&mut context()) {
                return value;
            }
            assert!(began.elapsed() < Duration::from_secs(20), "it never became ready");
            self.idle();
        }
    }

    fn read_to_end(&self, socket: &mut Socket) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut keep = |piece: &[u8]| bytes.extend_from_slice(piece);
        while self.until(|cx| socket.poll_receive(cx, 0, &mut keep)).unwrap() != Received::End {}
        bytes
    }

    fn finish(&self) {
        self.driver.table.borrow_mut().finish();
        assert_eq!(self.slots(), 0);
    }
}

fn context() -> Context<'static> {
    Context::from_waker(Waker::noop())
}

/// Queues a receive, or with enough `unwanted` bytes a discard.
fn start_receiving(socket: &mut Socket, unwanted: u64) {
    assert!(socket.poll_receive(&mut context(), unwanted, &mut |_| {}).is_pending());
}

fn noise(seed: usize, length: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed as u64);
    std::iter::repeat_with(|| rng.u8(..)).take(length).collect()
}

#[test]
#[ignore = "needs io_uring"]
fn a_late_completion_never_reaches_the_next_connection() {
    let fixture = Fixture::new();
    // Each way to be in the kernel when dropped, often enough that a leak would use up the buffers.
    for round in 0..6 * MANY {
        let (mut old, mut old_peer) = fixture.connect();
        start_receiving(&mut old, [0, 1 << 20][round % 2]);
        let turns_at = round / 2 % 3;
        (turns_at > 0).then(|| fixture.turn());
        old_peer.write_all(b"stale").unwrap();
        (turns_at > 1).then(|| fixture.turn());
        drop(old);

        let (mut new, mut new_peer) = fixture.connect();
        start_receiving(&mut new, 0);
        let _ = old_peer.write_all(b"staler");
        new_peer.write_all(b"fresh").unwrap();
        drop(new_peer);
        assert_eq!(fixture.read_to_end(&mut new), b"fresh", "round {round}");
        drop(new);
        fixture.finish();
        fixture.driver.table.borrow_mut().expects_bulk = false;
    }
}

#[test]
#[ignore = "needs io_uring"]
fn a_queued_send_outlives_its_socket_and_its_bytes() {
    let fixture = Fixture::new();
    let (mut old, mut old_peer) = fixture.connect();
    let mut request = b"for the old one".to_vec();
    assert!(old.poll_send(&mut context(), &[IoSlice::new(&request)]).is_ready());
    request.fill(0);
    drop((old, request));
    assert_eq!(fixture.slots(), 1, "its file number may not be reused yet");

    let (new, mut new_peer) = fixture.connect();
    fixture.idle();
    drop(new);
    fixture.finish();
    assert_eq!(io::read_to_string(&mut old_peer).unwrap(), "for the old one");
    assert_eq!(io::read_to_string(&mut new_peer).unwrap(), "");
}

fn set_send_buffer_size(socket: &mut Socket, size: usize) {
    let table = socket.table.borrow();
    table.slots[socket.index].socket.set_send_buffer_size(size).unwrap();
}

/// Sends batched pieces of `bytes` until one falls short, and says how many bytes were taken.
fn send_until_blocked(fixture: &Fixture, socket: &mut Socket, bytes: &[u8]) -> usize {
    set_send_buffer_size(socket, 4096);
    let mut sent = 0;
    while let Poll::Ready(length) =
        socket.poll_send(&mut context(), &[IoSlice::new(&bytes[sent..sent + 1999])])
    {
        sent += length.unwrap();
        fixture.turn();
    }
    let table = fixture.driver.table.borrow();
    assert!(table.slots[0].cold.as_ref().is_some_and(|cold| !cold.unsent.is_empty()));
    sent
}

#[test]
#[ignore = "needs io_uring"]
fn short_sends_keep_their_order() {
    let (fixture, bytes) = (Fixture::new(), noise(0, 1 << 20));
    let (mut socket, mut peer) = fixture.connect();
    let mut sent = send_until_blocked(&fixture, &mut socket, &bytes);
    set_send_buffer_size(&mut socket, 64 << 10);
    let reader = std::thread::spawn(move || {
        let mut received = vec![0; 1 << 20];
        peer.read_exact(&mut received).map(|()| received)
    });
    // Batched and direct sends in turn.
    let mut sizes = [1, 2048, 2049, 700, 50_000, 1999].into_iter().cycle();
    while sent < bytes.len() {
        let piece = [IoSlice::new(&bytes[sent..bytes.len().min(sent + sizes.next().unwrap())])];
        sent += fixture.until(|cx| socket.poll_send(cx, &piece)).unwrap();
    }
    fixture.until(|_| if reader.is_finished() { Poll::Ready(()) } else { Poll::Pending });
    assert!(reader.join().unwrap().unwrap() == bytes);
    assert_eq!(socket.sent(), bytes.len() as u64);
}

#[test]
#[ignore = "needs io_uring"]
fn a_socket_dropped_while_it_cannot_send_is_closed() {
    let (fixture, bytes) = (Fixture::new(), noise(0, 1 << 20));
    let (mut socket, mut peer) = fixture.connect();
    send_until_blocked(&fixture, &mut socket, &bytes);
    start_receiving(&mut socket, 0);
    drop(socket);
    fixture.finish();
    let mut received = Vec::new();
    peer.read_to_end(&mut received).unwrap();
    assert!(!received.is_empty() && bytes.starts_with(&received));
}

#[test]
#[ignore = "needs io_uring"]
fn running_out_of_buffers_loses_nothing() {
    let fixture = Fixture::new();
    let (mut sockets, peers): (Vec<_>, Vec<_>) = (0..MANY).map(|_| fixture.connect()).unzip();
    sockets.iter_mut().for_each(|socket| start_receiving(socket, 0));
    fixture.turn();
    for (seed, mut peer) in peers.into_iter().enumerate() {
        peer.write_all(&noise(seed, 20_000)).unwrap();
    }
    (0..50).for_each(|_| fixture.turn());
    let empty_handed =
        fixture.driver.table.borrow().slots.iter().filter(|(_, slot)| slot.first.is_none()).count();
    assert!(empty_handed > 0, "the buffers did not run out");

    // The last go first, while the others still hold every buffer.
    for (seed, mut socket) in sockets.into_iter().enumerate().rev() {
        assert!(fixture.read_to_end(&mut socket) == noise(seed, 20_000), "socket {seed}");
    }
    fixture.finish();
}

#[test]
#[ignore = "needs io_uring"]
fn the_end_of_a_run_closes_sockets_that_are_still_receiving() {
    let fixture = Fixture::new();
    let (sockets, peers): (Vec<_>, Vec<_>) = (0..20).map(|_| fixture.connect()).unzip();
    let main = async {
        for mut socket in sockets {
            start_receiving(&mut socket, 0);
            tokio::task::spawn_local(poll_fn(move |cx| socket.poll_receive(cx, 0, &mut |_| {})));
        }
        fixture.turn();
    };
    fixture.driver.run(main).unwrap();
    assert_eq!(fixture.slots(), 0);
    drop(fixture);
    for mut peer in peers {
        assert_eq!(peer.read(&mut [0]).unwrap(), 0);
    }
}
