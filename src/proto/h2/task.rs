//! The task that moves one connection's bytes, and what it shares with the tasks that send on it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use tokio::io::AsyncWrite;

use super::connection::Connection;
use super::output::Output;
use super::streams::Listener;
use crate::message::Fields;
use crate::message::Reply;
use crate::metrics::Cause;
use crate::net::{Meter, Moment, Received, Stream};
use crate::proto::{Fault, read_cause};

/// Where the connection's task leaves a reply for the task that asked for it.
pub struct Inbox {
    pub reply: RefCell<Reply>,
    pub waker: RefCell<Waker>,
    /// When the reply ended.
    pub ended: Cell<Option<Moment>>,
    /// It is set when the stream has closed.
    pub outcome: Cell<Option<Result<(), Fault>>>,
}

impl Default for Inbox {
    fn default() -> Self {
        let (reply, ended, outcome) = Default::default();
        Self { reply, waker: RefCell::new(Waker::noop().clone()), ended, outcome }
    }
}

impl Inbox {
    #[inline]
    fn wake_with(&self, outcome: Option<Result<(), Fault>>) {
        self.outcome.set(outcome);
        self.wake();
    }

    #[inline]
    fn wake(&self) {
        self.waker.borrow().wake_by_ref();
    }
}

impl Listener for Rc<Inbox> {
    #[inline]
    fn head(&self, status: u16, fields: &Fields, at: Moment) {
        let mut reply = self.reply.borrow_mut();
        reply.began = at;
        reply.head(status, fields.iter());
    }

    fn data(&self, bytes: &[u8]) -> Result<(), Cause> {
        self.reply.borrow_mut().data(bytes)
    }

    fn trailers(&self, fields: &Fields) {
        self.reply.borrow_mut().trailers(fields.iter());
    }

    #[inline]
    fn end(&self, at: Moment, body_bytes: u64, is_uploading: bool) {
        self.reply.borrow_mut().body_bytes = body_bytes;
        self.ended.set(Some(at));
        self.wake_with((!is_uploading).then_some(Ok(())));
    }

    fn upload_ended(&self) {
        self.wake_with(Some(Ok(())));
    }

    fn failed(&self, fault: Fault) {
        self.wake_with(Some(Err(fault)));
    }
}

/// A connection as the tasks that send on it see it.
pub struct Link {
    pub connection: RefCell<Connection<Rc<Inbox>>>,
    /// Those that wait for the server to allow another stream, in the order of their turns.
    pub waiting: RefCell<VecDeque<Rc<Inbox>>>,
    task: OnceCell<Waker>,
    task_is_woken: Cell<bool>,
}

impl Link {
    /// Has the connection's task write what is new, after the tasks that are ready to run.
    #[inline]
    pub fn flush(&self) {
        if !self.task_is_woken.replace(true) {
            self.task.get().into_iter().for_each(Waker::wake_by_ref);
        }
    }

    pub fn retire(&self) {
        self.connection.borrow_mut().retire();
        self.flush();
    }

    /// Wakes those that can start, or all if they must look for another connection.
    fn wake_waiting(&self, connection: &Connection<Rc<Inbox>>) {
        let mut waiting = self.waiting.borrow_mut();
        match connection.refusal() {
            Some(_) => waiting.drain(..).for_each(|inbox| inbox.wake()),
            None => waiting.iter().take(connection.free_streams()).for_each(|inbox| inbox.wake()),
        }
    }
}

pub struct ConnectionTask {
    pub link: Rc<Link>,
    stream: Stream,
    writing: Output,
    meter: Rc<Meter>,
}

impl ConnectionTask {
    pub fn new(stream: Stream, meter: Rc<Meter>) -> Self {
        let (waiting, task, task_is_woken) = Default::default();
        let connection = RefCell::new(Connection::new());
        let link = Rc::new(Link { connection, waiting, task, task_is_woken });
        Self { link, stream, writing: Output::default(), meter }
    }

    pub fn spawn(mut self) {
        tokio::task::spawn_local(std::future::poll_fn(move |cx| {
            self.link.task.get_or_init(|| cx.waker().clone());
            self.poll(cx)
        }));
    }

    /// Writes, and reads once. It is ready when the connection is over, with any error of reading.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<io::Error>> {
        let Self { link, stream, writing, meter } = self;
        let connection = &mut *link.connection.borrow_mut();
        let _ = poll_write(cx, stream, writing, connection);
        if connection.is_finished() {
            link.wake_waiting(connection);
            connection.send_goaway();
            let _ = poll_write(cx, stream, writing, connection);
            return Poll::Ready(None);
        }
        let unwanted = connection.skippable() as u64;
        let received =
            stream.poll_receive(cx, unwanted, |bytes| connection.receive(bytes, Moment::now()));
        link.task_is_woken.set(received.is_ready());
        let polled = received.map(|received| match received {
            Ok(Received::Data) => None,
            Ok(Received::Discarded(length)) => {
                connection.skip(length, Moment::now());
                None
            }
            Ok(Received::End) => Some(io::ErrorKind::UnexpectedEof.into()),
            Err(error) => Some(error),
        });
        if let Poll::Ready(Some(error)) = &polled {
            connection.close(read_cause(error), meter.closed_idle.get());
        }
        link.wake_waiting(connection);
        if let Poll::Ready(None) = polled {
            // tokio runs tasks in the order of their waking. So this one runs again just after
            // those whose replies it has read, and their next requests share one write.
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        polled
    }
}

/// After a write has failed this stays pending, and reading tells why.
#[inline]
fn poll_write(
    cx: &mut Context<'_>,
    stream: &mut Stream,
    writing: &mut Output,
    connection: &mut Connection<Rc<Inbox>>,
) -> Poll<io::Result<()>> {
    loop {
        if writing.is_empty() {
            ready!(stream.poll_drain(cx));
            connection.take_output(writing);
            if writing.is_empty() {
                return Poll::Ready(Ok(()));
            }
        }
        let written = writing.lend(|slices| Pin::new(&mut *stream).poll_write_vectored(cx, slices));
        writing.advance(ready!(written)?);
    }
}
