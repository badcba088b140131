//! One io_uring, behind a safe interface.
//!
//! The kernel is given two kinds of memory. [`Ring`] owns both, and no connection owns any, so a
//! timeout, a cancel or a reconnect cannot free what the kernel may still touch.
//!
//! - **The outbox** holds bytes to send. A send carries `MSG_DONTWAIT`, so the kernel finishes or
//!   fails it inside the call that submits it (`REQ_F_NOWAIT` in `io_uring/net.c`). The outbox never
//!   reallocates, and is emptied only when nothing is left to submit.
//! - **The receive buffers** are the kernel's from [`Ring::recycle`] until a completion names one.
//!   That makes a [`Buffer`], which cannot be copied and is the only way to read the bytes.
//!   `Drop` takes the buffers from the kernel before it frees them.
//!
//! A discard gives the kernel a null pointer. An alarm's time is the ring's too, and is copied when
//! it is submitted. No other operation takes a pointer.

use std::io::{self, IoSlice};
use std::ops::Range;
use std::os::fd::RawFd;
use std::time::Duration;

use io_uring::types::{BufRingEntry, Fd, SubmitArgs, TimeoutFlags, Timespec};
use io_uring::{EnterFlags, IoUring, cqueue, opcode, squeue};

const SUBMISSIONS: u32 = 128;
const COMPLETIONS: u32 = 1024;
pub const BUFFERS: usize = 256;
/// A whole TLS record fits. The odd size spreads the buffers' first lines over the cache's sets.
const BUFFER_SIZE: usize = 17 * 1024 + 64;
const GROUP: u16 = 0;
const OUTBOX_SIZE: usize = 64 * 1024;
/// `IORING_RECVSEND_POLL_FIRST`
const POLL_FIRST: u16 = 1;

/// The page through which buffers are offered to the kernel.
#[repr(C, align(4096))]
struct Offers([BufRingEntry; BUFFERS]);

/// Received bytes that the kernel has let go of.
#[derive(Debug)]
pub struct Buffer {
    id: u16,
    length: u16,
}

pub struct Completion {
    pub token: u64,
    /// A byte count, a poll mask, or a negated error number.
    pub result: i32,
    /// The operation goes on.
    pub more: bool,
    /// The socket has more to read.
    pub unread: bool,
    pub buffer: Option<Buffer>,
}

/// What a call into the kernel does after it has submitted.
#[derive(Debug, Clone, Copy)]
pub enum Then {
    /// Received bytes stay in their sockets, and so take no buffer.
    Return,
    /// Completes what is ready.
    Collect,
    /// The same, and waits for one completion if there is none. Within `gather`, it holds out for
    /// as many as half of the buffers can take.
    Wait { gather: Duration },
}

pub struct Ring {
    ring: IoUring,
    queued: Vec<squeue::Entry>,
    outbox: Vec<u8>,
    /// One element, which a queued alarm points to.
    alarm: Vec<Timespec>,
    /// One element. Like `buffers`, it is reached only through raw pointers.
    offers: Vec<Offers>,
    offered: u16,
    buffers: Vec<u8>,
}

impl Ring {
    /// Needs Linux 6.1. The ring is inert until the thread that will use it calls `enable`.
    pub fn new() -> io::Result<Self> {
        let ring = IoUring::builder()
            .setup_r_disabled()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_submit_all()
            .setup_cqsize(COMPLETIONS)
            .build(SUBMISSIONS)?;
        // SAFETY: an entry is four integers, for which zero is valid.
        let mut offers: Vec<Offers> = vec![unsafe { std::mem::zeroed() }];
        // SAFETY: the page is aligned, holds `BUFFERS` entries, and lives until `Drop` unregisters it.
        unsafe {
            ring.submitter().register_buf_ring_with_flags(
                offers.as_mut_ptr() as u64,
                BUFFERS as u16,
                GROUP,
                0,
            )?;
        }
        let outbox = Vec::with_capacity(OUTBOX_SIZE);
        let buffers = vec![0; BUFFERS * BUFFER_SIZE];
        let mut ring = Self {
            ring,
            queued: Vec::new(),
            outbox,
            alarm: vec![Timespec::new()],
            offers,
            offered: 0,
            buffers,
        };
        (0..BUFFERS as u16).for_each(|id| ring.recycle(Buffer { id, length: 0 }));
        Ok(ring)
    }

    pub fn enable(&mut self) -> io::Result<()> {
        self.ring.submitter().register_enable_rings()
    }

    /// How many operations the next call will submit.
    pub fn queued(&self) -> usize {
        self.queued.len()
    }

    pub fn has_room(&self, length: usize) -> bool {
        self.outbox.len() + length <= OUTBOX_SIZE
    }

    /// Queues a copy of `parts`. It completes only if it fails or falls short.
    #[inline]
    pub fn send(&mut self, fd: RawFd, token: u64, parts: &[IoSlice<'_>]) -> Range<usize> {
        let start = self.outbox.len();
        for part in parts {
            assert!(self.has_room(part.len()), "queued sends point into the outbox");
            self.outbox.extend_from_slice(part);
        }
        let range = start..self.outbox.len();
        let send =
            opcode::Send::new(Fd(fd), self.outbox.as_ptr().wrapping_add(start), range.len() as u32)
                .flags(libc::MSG_DONTWAIT | libc::MSG_WAITALL | libc::MSG_NOSIGNAL);
        self.queued.push(send.build().flags(squeue::Flags::SKIP_SUCCESS).user_data(token));
        range
    }

    pub fn outbox(&self) -> &[u8] {
        &self.outbox
    }

    /// Receives into one buffer after another, until cancelled or out of buffers.
    pub fn receive_many(&mut self, fd: RawFd, token: u64) {
        self.queued.push(opcode::RecvMulti::new(Fd(fd), GROUP).build().user_data(token));
    }

    /// Receives up to `most` bytes into a buffer. `unread` says that they are there already.
    pub fn receive(&mut self, fd: RawFd, token: u64, most: usize, unread: bool) {
        let receive = bufferless_receive(fd, most.min(BUFFER_SIZE), unread).buf_group(GROUP);
        self.queued.push(receive.build().flags(squeue::Flags::BUFFER_SELECT).user_data(token));
    }

    /// Drops up to `most` bytes of a TCP stream.
    pub fn discard(&mut self, fd: RawFd, token: u64, most: usize, unread: bool) {
        let discard = bufferless_receive(fd, most, unread).flags(libc::MSG_TRUNC);
        self.queued.push(discard.build().user_data(token));
    }

    pub fn await_writable(&mut self, fd: RawFd, token: u64) {
        self.queued
            .push(opcode::PollAdd::new(Fd(fd), libc::POLLOUT as u32).build().user_data(token));
    }

    /// Completes at this time of the monotonic clock. One can be queued at a time.
    pub fn set_alarm(&mut self, at: Duration, token: u64) {
        self.alarm[0] = at.into();
        let alarm = opcode::Timeout::new(self.alarm.as_ptr()).flags(TimeoutFlags::ABS);
        self.queued.push(alarm.build().user_data(token));
    }

    /// Ends the operation that has `target` as its token. That operation still completes.
    pub fn cancel(&mut self, target: u64, token: u64) {
        let cancel = opcode::AsyncCancel::new(target).build();
        self.queued.push(cancel.flags(squeue::Flags::SKIP_SUCCESS).user_data(token));
    }

    /// Submits all that is queued.
    pub fn enter(&mut self, then: Then) {
        let mut pushed = 0;
        loop {
            let mut submissions = self.ring.submission();
            let room = submissions.capacity() - submissions.len();
            let batch = &self.queued[pushed..self.queued.len().min(pushed + room)];
            // SAFETY: these entries point only into the outbox and the alarm, and this loop ends
            // only when the kernel has taken every entry.
            unsafe { submissions.push_multiple(batch) }.expect("there is room");
            drop(submissions);
            pushed += batch.len();
            let is_last = pushed == self.queued.len();
            let entered = match then {
                Then::Collect if is_last => self.collect(0),
                Then::Wait { gather } if is_last => self.wait(gather),
                _ => self.ring.submit(),
            };
            match entered.map_err(|error| error.raw_os_error()) {
                Ok(_) | Err(Some(libc::ETIME | libc::EINTR | libc::EAGAIN | libc::EBUSY)) => {}
                Err(code) => panic!("io_uring_enter failed with error {code:?}"),
            }
            if is_last && self.ring.submission().is_empty() {
                return self.queued.clear();
            }
        }
    }

    fn collect(&mut self, wanted: u32) -> io::Result<usize> {
        let queued = self.ring.submission().len() as u32;
        let flags = EnterFlags::GETEVENTS | self.wait_flags();
        // SAFETY: no argument is passed, and the flags ask for none.
        unsafe { self.ring.submitter().enter::<()>(queued, wanted, flags.bits(), None) }
    }

    /// Waiting for a server is idle time. Linux counts it as iowait unless it is told otherwise,
    /// which it can be since 6.15.
    fn wait_flags(&self) -> EnterFlags {
        let can_be_told = self.ring.params().is_feature_no_iowait();
        if can_be_told { EnterFlags::NO_IOWAIT } else { EnterFlags::empty() }
    }

    fn wait(&mut self, gather: Duration) -> io::Result<usize> {
        if gather.is_zero() || !self.ring.params().is_feature_min_timeout() {
            return self.collect(1);
        }
        // Without a timeout of its own, the wait would end with the gathering.
        let timeout = Timespec::new().sec(1);
        let args =
            SubmitArgs::new().timespec(&timeout).min_wait_usec(gather.as_micros().max(1) as u32);
        self.ring.submitter().submit_with_args_and_flags(BUFFERS / 2, &args, self.wait_flags())
    }

    /// Moves every completion to `into`, those that overflowed the queue too.
    pub fn reap(&mut self, into: &mut Vec<Completion>) {
        loop {
            into.extend(self.ring.completion().map(|entry| {
                let (result, flags) = (entry.result(), entry.flags());
                let length = result.clamp(0, BUFFER_SIZE as i32) as u16;
                Completion {
                    token: entry.user_data(),
                    result,
                    more: cqueue::more(flags),
                    unread: cqueue::sock_nonempty(flags),
                    buffer: cqueue::buffer_select(flags).map(|id| Buffer { id, length }),
                }
            }));
            if !self.ring.submission().cq_overflow() {
                return;
            }
            self.enter(Then::Return);
        }
    }

    /// Forgets the bytes of the sends that were submitted.
    pub fn clear_outbox(&mut self) {
        assert!(
            self.queued.iter().all(|entry| entry.get_opcode() != u32::from(opcode::Send::CODE))
        );
        self.outbox.clear();
    }

    #[inline]
    pub fn bytes(&self, buffer: &Buffer) -> &[u8] {
        assert!(usize::from(buffer.id) < BUFFERS);
        // SAFETY: the range lies within one buffer, which the kernel does not write until `recycle`
        // takes this `Buffer` and a mutable borrow of the ring.
        unsafe {
            let start = self.buffers.as_ptr().add(usize::from(buffer.id) * BUFFER_SIZE);
            std::slice::from_raw_parts(start, buffer.length.into())
        }
    }

    #[inline]
    pub fn recycle(&mut self, buffer: Buffer) {
        let entries = self.offers.as_mut_ptr().cast::<BufRingEntry>();
        let address = self.buffers.as_mut_ptr().wrapping_add(usize::from(buffer.id) * BUFFER_SIZE);
        // SAFETY: the index is in bounds, and that entry is free: there are as many entries as
        // buffers, and this buffer is not on offer. The kernel reads it only once the tail has moved.
        unsafe {
            let entry = &mut *entries.add(usize::from(self.offered) % BUFFERS);
            entry.set_addr(address as u64);
            entry.set_len(BUFFER_SIZE as u32);
            entry.set_bid(buffer.id);
            self.offered = self.offered.wrapping_add(1);
            BufRingEntry::publish_tail(entries, self.offered);
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // A receive picks its buffer only when data is there, so after this none can be written.
        if self.ring.submitter().unregister_buf_ring(GROUP).is_err() {
            std::mem::forget((std::mem::take(&mut self.offers), std::mem::take(&mut self.buffers)));
        }
    }
}

fn bufferless_receive(fd: RawFd, most: usize, unread: bool) -> opcode::Recv {
    opcode::Recv::new(Fd(fd), std::ptr::null_mut(), most as u32).ioprio(if unread {
        0
    } else {
        POLL_FIRST
    })
}
