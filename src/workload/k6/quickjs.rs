//! The `unsafe` calls that QuickJS and its stacks need. Each says why it is sound.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::ptr::{NonNull, null_mut};
use std::rc::Rc;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use corosensei::Yielder;
use rquickjs::allocator::{Allocator, RustAllocator};
use rquickjs::class::{JsClass, Readable, Trace, Tracer};
use rquickjs::function::Constructor;
use rquickjs::{ArrayBuffer, Class, Ctx, Error, Exception, JsLifetime, Module, Result, Value};
use rquickjs::{WriteOptions, qjs};

use crate::workload::user::Action;

/// The most that one user's JavaScript may hold.
const MOST_BYTES: isize = 1 << 30;

/// What the JavaScript of all users may still take: half of the machine's memory at first.
static BYTES_LEFT: LazyLock<AtomicIsize> = LazyLock::new(|| {
    // SAFETY: `sysconf` only reads a setting.
    let bytes = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    AtomicIsize::new(bytes as isize / 2)
});

/// Lets a function that JavaScript has called suspend the coroutine that it runs on.
#[derive(Default)]
pub struct Suspender(Cell<Option<NonNull<Yielder<(), Action>>>>);

impl Suspender {
    /// `body` is all that the coroutine does.
    pub fn lend(&self, yielder: &Yielder<(), Action>, body: impl FnOnce()) {
        self.0.set(Some(yielder.into()));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
        self.0.set(None);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }

    pub fn suspend(&self, action: Action) {
        let yielder = self.0.take().expect("the coroutine is running");
        // SAFETY: the pointer is there only while `lend` borrows the yielder and its coroutine is
        // the one that runs, since it is taken out for each suspension.
        unsafe { yielder.as_ref() }.suspend(action);
        self.0.set(Some(yielder));
    }
}

/// Allocates for one user, within the limits.
pub struct LimitedAllocator {
    held: isize,
    was_refused: Rc<Cell<bool>>,
}

impl LimitedAllocator {
    pub fn new(was_refused: Rc<Cell<bool>>) -> Self {
        Self { held: 0, was_refused }
    }

    fn count(&mut self, bytes: isize) {
        self.held += bytes;
        BYTES_LEFT.fetch_sub(bytes, Relaxed);
    }

    /// Calls `allocate`, which replaces a block of `old` bytes with one of `new`, if there is room.
    fn grow(&mut self, old: usize, new: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        let room = (MOST_BYTES - self.held).min(BYTES_LEFT.load(Relaxed)).max(0) as usize;
        let block = if new.saturating_sub(old) <= room { allocate() } else { null_mut() };
        match block.is_null() {
            true => self.was_refused.set(true),
            // SAFETY: `RustAllocator` has just made the block.
            false => self.count(unsafe { Self::usable_size(block) } as isize - old as isize),
        }
        block
    }
}

// SAFETY: every block is `RustAllocator`'s or null, and goes back to it with the caller's promises.
unsafe impl Allocator for LimitedAllocator {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        self.grow(0, size, || RustAllocator.alloc(size))
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        self.grow(0, count.saturating_mul(size), || RustAllocator.calloc(count, size))
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        unsafe {
            self.count(-(Self::usable_size(block) as isize));
            RustAllocator.dealloc(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        unsafe { self.grow(Self::usable_size(block), size, || RustAllocator.realloc(block, size)) }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        unsafe { RustAllocator::usable_size(block) }
    }
}

/// A compiled module, which spares each further user the parsing.
pub struct Bytecode(Vec<u8>);

impl Bytecode {
    pub fn of(module: &Module) -> Result<Self> {
        let options = WriteOptions { strip_source: true, ..WriteOptions::default() };
        module.write(options).map(Self)
    }

    pub fn load<'js>(&self, ctx: &Ctx<'js>) -> Result<Module<'js>> {
        // SAFETY: this same QuickJS wrote the bytes, and it copies what it reads.
        unsafe { Module::load(ctx.clone(), &self.0) }
    }
}

/// Throws an error that no `catch` or `finally` sees, which ends the script's call.
pub fn interrupt(ctx: &Ctx) -> Error {
    Exception::from_message(ctx.clone(), "interrupted").map_or_else(
        |error| error,
        |exception| {
            // SAFETY: both pointers are alive, and the call only sets a flag of the object.
            unsafe { qjs::JS_SetUncatchableError(ctx.as_raw().as_ptr(), exception.as_raw()) };
            exception.throw()
        },
    )
}

pub fn bytes_of(buffer: &ArrayBuffer) -> Vec<u8> {
    // SAFETY: no JavaScript runs, and so none can change the buffer, before it has been copied.
    unsafe { buffer.as_bytes() }.unwrap_or_default().to_vec()
}

/// A Rust value that JavaScript holds and cannot look into. Each `KIND` has its own prototype.
pub struct Opaque<const KIND: u8>(Rc<dyn Any>);

pub type Handle = Opaque<0>;
pub type ResponseHandle = Opaque<1>;

impl<const KIND: u8> Opaque<KIND> {
    pub fn wrap<'js>(ctx: Ctx<'js>, value: Rc<dyn Any>) -> Result<Value<'js>> {
        Class::instance(ctx, Self(value)).map(Class::into_value)
    }

    pub fn unwrap<T: 'static>(value: &Value) -> Result<Rc<T>> {
        let held = Class::<Self>::from_value(value)?.borrow().0.clone();
        held.downcast().map_err(|_| Error::new_from_js("object", "handle"))
    }
}

// SAFETY: it has no lifetime to change.
unsafe impl<const KIND: u8> JsLifetime<'_> for Opaque<KIND> {
    type Changed<'to> = Self;
}

impl<'js, const KIND: u8> Trace<'js> for Opaque<KIND> {
    fn trace<'a>(&self, _: Tracer<'a, 'js>) {}
}

impl<'js, const KIND: u8> JsClass<'js> for Opaque<KIND> {
    const NAME: &'static str = "Handle";
    type Mutable = Readable;

    fn constructor(_: &Ctx<'js>) -> Result<Option<Constructor<'js>>> {
        Ok(None)
    }
}
