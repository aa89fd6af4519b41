//! ROCTx ranges as ops. They come from the preload library's wrappers or from the SDK.

use std::cell::Cell;

use super::thread::{self, MAX_DEPTH};
use crate::os::lock;
use crate::{Op, OpGuard, process};

/// Ranges that were started and not yet stopped. Later ones are ignored.
const MAX_STARTED: usize = 4096;

pub struct Ranges {
    depth: Cell<usize>,
    /// A wrapper is passing its call on, so the SDK's callback would repeat it.
    is_in_wrapper: Cell<bool>,
    tokens: [Cell<u64>; MAX_DEPTH + 1],
}

impl Ranges {
    pub const fn new() -> Self {
        Self {
            depth: Cell::new(0),
            is_in_wrapper: Cell::new(false),
            tokens: [const { Cell::new(0) }; MAX_DEPTH + 1],
        }
    }
}

fn begin_op(name: &[u8]) -> u64 {
    Op::from_bytes(name).begin().into_token()
}

/// Returns the range's depth, from 0.
pub fn push(name: &[u8]) -> i32 {
    let token = begin_op(name);
    thread::with(|thread| {
        let depth = thread.ranges.depth.get();
        // Ops past the greatest depth all have one token.
        thread.ranges.tokens[depth.min(MAX_DEPTH)].set(token);
        thread.ranges.depth.set(depth + 1);
        depth as i32
    })
}

/// Returns the range's depth, or -1 if none is open.
pub fn pop() -> i32 {
    thread::with(|thread| {
        let Some(depth) = thread.ranges.depth.get().checked_sub(1) else {
            return -1;
        };
        thread.ranges.depth.set(depth);
        drop(OpGuard::from_token(
            thread.ranges.tokens[depth.min(MAX_DEPTH)].get(),
        ));
        depth as i32
    })
}

/// The op belongs to this thread, though any may stop it.
pub fn start(id: u64, name: &[u8]) {
    let mut started = lock(&process::shared().started_ranges);
    if started.len() < MAX_STARTED {
        started.insert(id, begin_op(name));
    }
}

pub fn stop(id: u64) {
    let token = lock(&process::shared().started_ranges).remove(&id);
    drop(token.map(OpGuard::from_token));
}

/// Runs a wrapper's call of the real function.
pub fn passing_on<T>(call: impl FnOnce() -> T) -> T {
    thread::with(|thread| {
        let was = thread.ranges.is_in_wrapper.replace(true);
        let result = call();
        thread.ranges.is_in_wrapper.set(was);
        result
    })
}

pub fn is_passing_on() -> bool {
    thread::with(|thread| thread.ranges.is_in_wrapper.get())
}
