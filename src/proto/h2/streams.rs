//! A connection's open streams, found by id without a search.

use bytes::Bytes;

use crate::message::Fields;
use crate::message::Keep;
use crate::metrics::Cause;
use crate::net::Moment;
use crate::proto::Fault;

/// Hears one stream's reply: `head`, any `data`, perhaps `trailers`, and `end`. `failed` can come
/// in place of any of them, and is then the last.
pub trait Listener {
    /// Interim replies are left out. `fields` holds all of them only if the stream keeps its head.
    fn head(&self, status: u16, fields: &Fields, at: Moment);

    /// It is called only if the stream keeps its body. An error resets the stream.
    fn data(&self, bytes: &[u8]) -> Result<(), Cause>;

    fn trailers(&self, fields: &Fields);

    /// The reply is whole. If the request is not, `upload_ended` follows.
    fn end(&self, at: Moment, body_bytes: u64, is_uploading: bool);

    /// The rest of the request has been written, or never will be.
    fn upload_ended(&self);

    fn failed(&self, fault: Fault);
}

/// What a stream waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Head,
    Body,
    /// The reply came before the end of the request.
    Upload,
}

pub struct Stream<L> {
    pub id: u32,
    pub listener: L,
    pub phase: Phase,
    pub keep: Keep,
    pub body_bytes: u64,
    /// How much more body the reply must have, if that is known.
    pub body_left: Option<u64>,
    /// Bytes received since its last WINDOW_UPDATE.
    pub received: u32,
    /// What is unsent of the request's body.
    pub upload: Option<Bytes>,
    /// Its window for sending, less the server's initial window, which SETTINGS can change.
    pub credit: i64,
}

impl<L: Listener> Stream<L> {
    /// Tells the listener that the stream has closed early.
    pub fn abort(self, fault: Fault) {
        match (self.phase, fault) {
            (Phase::Upload, _) => self.listener.upload_ended(),
            (Phase::Body, Fault::Failed(Cause::Closed)) => {
                self.listener.failed(Fault::Failed(Cause::CutShort));
            }
            (Phase::Body, Fault::NotTaken(cause)) => self.listener.failed(Fault::Failed(cause)),
            _ => self.listener.failed(fault),
        }
    }
}

/// A stream's id gives its slot. An id whose slot is still held by a slow stream is passed over,
/// as a client may do (RFC 9113, 5.1.1).
pub struct Streams<L> {
    /// A power of two of them, at most half in use.
    slots: Vec<Option<Stream<L>>>,
    count: usize,
    /// Every stream that was ever opened has a lower id.
    pub next_id: u32,
}

impl<L> Streams<L> {
    pub fn new() -> Self {
        Self { slots: Vec::from([None, None]), count: 0, next_id: 1 }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// Adds `stream`, which has the id `next_id`.
    #[inline]
    pub fn insert(&mut self, stream: Stream<L>) {
        let slot = self.slot(stream.id);
        self.slots[slot] = Some(stream);
        self.count += 1;
        if 2 * self.count > self.slots.len() {
            self.grow();
        }
        while self.slots[self.slot(self.next_id)].is_some() {
            self.next_id += 2;
        }
    }

    /// Ids with slots of their own still have them when there are twice as many.
    #[cold]
    fn grow(&mut self) {
        let more = std::iter::repeat_with(|| None).take(2 * self.slots.len()).collect();
        for stream in std::mem::replace(&mut self.slots, more).into_iter().flatten() {
            let slot = self.slot(stream.id);
            self.slots[slot] = Some(stream);
        }
    }

    #[inline]
    pub fn get(&mut self, id: u32) -> Option<&mut Stream<L>> {
        let slot = self.slot(id);
        self.slots[slot].as_mut().filter(|stream| stream.id == id)
    }

    #[inline]
    pub fn remove(&mut self, id: u32) -> Option<Stream<L>> {
        let slot = self.slot(id);
        self.slots[slot].take_if(|stream| stream.id == id).inspect(|_| self.count -= 1)
    }

    /// Removes the streams whose ids are `first` or higher.
    pub fn remove_from(&mut self, first: u32) -> impl Iterator<Item = Stream<L>> {
        let slots = self.slots.iter_mut();
        let removed = slots.filter_map(move |slot| slot.take_if(|stream| stream.id >= first));
        removed.inspect(|_| self.count -= 1)
    }

    #[inline]
    fn slot(&self, id: u32) -> usize {
        (id >> 1) as usize & (self.slots.len() - 1)
    }
}
