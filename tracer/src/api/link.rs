//! The C interface between a linked copy of rooftrace and a preloaded one.
//!
//! The two may be of different releases, so its layout and numbers never change.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use super::request::{self, Reply, Request};
use crate::app::entry::RawCost;
use crate::app::label::Label;
use crate::app::{ops, state};
use crate::{guarded, os};

pub const SYMBOL: &CStr = c"rooftrace_preloaded_v1";

#[repr(C)]
#[derive(Clone, Copy)]
struct Slice<T> {
    start: *const T,
    length: usize,
}

impl<T> Slice<T> {
    fn of(items: &[T]) -> Self {
        Self {
            start: items.as_ptr(),
            length: items.len(),
        }
    }

    /// # Safety
    /// The slice that this was made of must outlive the result.
    unsafe fn get<'a>(self) -> &'a [T] {
        // SAFETY: the caller vouches for it.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}

#[repr(C)]
struct RawOp {
    name: Slice<u8>,
    shape: Slice<u8>,
    dims: Slice<u64>,
    cost: RawCost,
    is_continuation: bool,
}

#[repr(C)]
struct RawRequest {
    code: u32,
    number: u64,
    cost: RawCost,
    texts: [Slice<u8>; 2],
}

type Receive = unsafe extern "C" fn(*mut c_void, Slice<u8>);

#[repr(C)]
pub struct Table {
    begin: unsafe extern "C" fn(&RawOp) -> u64,
    end: extern "C" fn(u64),
    request: unsafe extern "C" fn(&RawRequest, Receive, *mut c_void) -> u64,
}

/// What the preload library exports as [`SYMBOL`].
pub const TABLE: Table = Table {
    begin: serve_begin,
    end: serve_end,
    request: serve_request,
};

static PRELOADED: OnceLock<Option<&'static Table>> = OnceLock::new();

/// The recorder that takes this copy's calls, unless it is this copy's own.
#[inline]
pub fn preloaded(state: u64) -> Option<&'static Table> {
    if state & (state::UNRESOLVED | state::FORWARDING) == 0 {
        return None;
    }
    *PRELOADED.get().unwrap_or_else(resolve)
}

#[cold]
fn resolve() -> &'static Option<&'static Table> {
    // The lookup takes the dynamic linker's lock, so it stays outside the cell's.
    // SAFETY: that symbol is a `Table`, in a library that is never unloaded.
    let table = unsafe { os::global_symbol(SYMBOL).cast::<Table>().as_ref() };
    let is_own = |table: &Table| std::ptr::fn_addr_eq(table.end, TABLE.end);
    let found = PRELOADED.get_or_init(|| table.filter(|table| !is_own(table)));
    if found.is_some() {
        state::set(state::FORWARDING);
    } else if table.is_some() {
        // Another library's constructor has called before the preload library's own.
        crate::process::hosted::wake();
    }
    state::clear(state::UNRESOLVED);
    found
}

impl Table {
    pub(super) fn begin(&self, label: &Label<'_>, cost: RawCost, is_continuation: bool) -> u64 {
        let op = RawOp {
            name: Slice::of(label.name),
            shape: Slice::of(label.shape),
            dims: Slice::of(label.dims),
            cost,
            is_continuation,
        };
        // SAFETY: the slices outlive the call.
        unsafe { (self.begin)(&op) }
    }

    pub(super) fn end(&self, token: u64) {
        (self.end)(token);
    }

    pub(super) fn request(&self, request: &Request<'_>) -> Reply {
        unsafe extern "C" fn receive(into: *mut c_void, bytes: Slice<u8>) {
            // SAFETY: `into` is the vector below, and the bytes outlive the call.
            unsafe { (*into.cast::<Vec<u8>>()).extend_from_slice(bytes.get()) };
        }
        let raw = RawRequest {
            code: request.code,
            number: request.number,
            cost: request.cost,
            texts: request.texts.map(Slice::of),
        };
        let mut bytes = Vec::new();
        // SAFETY: the slices and the vector outlive the call, and `Request` keeps its promises.
        let number = unsafe { (self.request)(&raw, receive, (&raw mut bytes).cast()) };
        Reply { number, bytes }
    }
}

unsafe extern "C" fn serve_begin(op: &RawOp) -> u64 {
    // SAFETY: the caller's slices outlive the call.
    let (name, shape, dims) = unsafe { (op.name.get(), op.shape.get(), op.dims.get()) };
    let precision_code = op.cost.precision_code as u8;
    let label = Label {
        name,
        shape,
        dims,
        precision_code,
    };
    match state::load() {
        state if state::ignores_ops(state) => 0,
        _ => guarded(|| super::op::begin(&label, op.cost, op.is_continuation)),
    }
}

extern "C" fn serve_end(token: u64) {
    guarded(|| ops::end(state::load(), token));
}

unsafe extern "C" fn serve_request(raw: &RawRequest, receive: Receive, into: *mut c_void) -> u64 {
    let request = Request {
        code: raw.code,
        number: raw.number,
        cost: raw.cost,
        // SAFETY: the caller's slices outlive the call.
        texts: raw.texts.map(|text| unsafe { text.get() }),
    };
    let reply = guarded(|| {
        crate::process::hosted::wake();
        request::serve(&request)
    });
    // SAFETY: the caller gave this function with this argument.
    unsafe { receive(into, Slice::of(&reply.bytes)) };
    reply.number
}
