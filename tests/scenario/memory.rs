//! Memory follows the requests in flight, not the number of users.
#![cfg(target_os = "linux")]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::*;

const USERS: usize = 60;

/// throng's resident MiB once every user has taken `step` and is waiting in its next request.
fn resident_after(step: &str, reply: Response) -> usize {
    let script = Script::new(&format!("[[step]]\npath='/big'\n{step}\n[[step]]\npath='/wait'"));
    let (done, waiting) = (Arc::new(AtomicBool::new(false)), std::sync::Mutex::new(0));
    let all_wait = done.clone();
    let server = Server::start(move |request| match request.path() {
        // The users take turns, so that few large messages are in flight together.
        "/big" => reply.clone().after(ms(20 * request.connection as u64)),
        _ => {
            let mut waiting = waiting.lock().unwrap();
            *waiting += 1;
            all_wait.store(*waiting == USERS, SeqCst);
            Response::nothing().then_hang()
        }
    });
    let flags = format!("-c {USERS} -t 1 -d 60s -T 60s");
    // glibc then gives each large buffer back to the system when it is freed.
    let running = script.on(&server, &flags).env("MALLOC_MMAP_THRESHOLD_", "131072").spawn();
    wait_until("every user waits", || done.load(SeqCst));
    Footprint::of(running.pid()).resident_kib / 1024
}

#[test]
fn a_user_keeps_no_reply_that_has_been_checked() {
    let reply = Response::new(200, &[], vec![b'x'; 4 << 20]);
    let resident = resident_after("expect.body_contains='x'", reply);
    assert!(resident < 4 * USERS / 3, "{resident} MiB");
}

#[test]
fn a_user_keeps_no_request_that_has_been_answered() {
    let step = format!("body='{}{{{{ user }}}}'", "x".repeat(2 << 20));
    let resident = resident_after(&step, Response::ok());
    assert!(resident < 2 * USERS * 2 / 3, "{resident} MiB");
}
