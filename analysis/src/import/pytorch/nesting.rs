//! Goes through a trace's operators and calls in the order of time, with a stack for each thread.

use anyhow::Result;
use foldhash::HashMap;
use rooftrace_roofline::Cost;

use super::catalog::Catalog;
use super::trace::{Call, Span, Trace};

/// An operator or an annotation that has begun. No two of a thread begin or end at the same
/// nanosecond, and they nest, although those in the trace may not.
pub struct Open<T> {
    pub span: Span,
    /// The most FLOPs of an operator within it that launched a kernel.
    inner_flops: u64,
    pub launched_kernel: bool,
    pub state: T,
}

impl<T> Open<T> {
    /// The cost of the kernels that it launched itself. That is unknown for a wrapper, which only
    /// prepares the operands of an operator that does the same work.
    pub fn own_cost(&self, catalog: &Catalog) -> Cost {
        let cost = catalog.signatures[self.span.signature].cost;
        match cost.flops {
            Some(flops @ 1..) if flops <= self.inner_flops => Cost::UNKNOWN,
            _ => cost,
        }
    }
}

pub trait Visitor {
    type State: Default;

    /// `open` were open on the call's thread when the call began. The innermost is last.
    fn call(&mut self, call: &Call, open: &mut [Open<Self::State>]) -> Result<()>;

    fn end(&mut self, ended: Open<Self::State>, open: &mut [Open<Self::State>]) -> Result<()>;
}

struct Thread<T> {
    stack: Vec<Open<T>>,
    latest_ns: u64,
}

impl<T: Default> Thread<T> {
    /// Ends what cannot hold something that lasts from `start_ns` to `end_ns`.
    fn advance(
        &mut self,
        (start_ns, end_ns): (u64, u64),
        catalog: &Catalog,
        visitor: &mut impl Visitor<State = T>,
    ) -> Result<()> {
        let is_over =
            |open: &mut Open<T>| open.span.end_ns <= start_ns && open.span.end_ns < end_ns;
        while let Some(mut ended) = self.stack.pop_if(is_over) {
            ended.span.end_ns = self.distinct(ended.span.end_ns);
            if let Some(outer) = self.stack.last_mut() {
                let own = ended
                    .own_cost(catalog)
                    .flops
                    .filter(|_| ended.launched_kernel);
                outer.inner_flops = outer
                    .inner_flops
                    .max(ended.inner_flops)
                    .max(own.unwrap_or(0));
            }
            visitor.end(ended, &mut self.stack)?;
        }
        Ok(())
    }

    fn distinct(&mut self, time_ns: u64) -> u64 {
        self.latest_ns = time_ns.max(self.latest_ns + 1);
        self.latest_ns
    }
}

pub fn sweep<V: Visitor>(trace: &Trace, catalog: &Catalog, visitor: &mut V) -> Result<()> {
    /// Python's own limit on recursion is lower.
    const MAX_DEPTH: usize = 4096;

    let mut threads = HashMap::<u32, Thread<V::State>>::default();
    let idle = || Thread {
        stack: Vec::new(),
        latest_ns: 0,
    };
    let mut spans = trace.spans.iter().peekable();
    for call in trace.calls.iter().map(Some).chain([None]) {
        let has_begun = |span: &&Span| call.is_none_or(|call| span.start_ns <= call.start_ns);
        while let Some(&(mut span)) = spans.next_if(has_begun) {
            let thread = threads.entry(span.tid).or_insert_with(idle);
            thread.advance((span.start_ns, span.end_ns), catalog, visitor)?;
            anyhow::ensure!(
                thread.stack.len() < MAX_DEPTH,
                "its operators are nested more than {MAX_DEPTH} deep, so their times must be \
                 wrong. Give the trace as PyTorch wrote it"
            );
            span.start_ns = thread.distinct(span.start_ns);
            thread.stack.push(Open {
                span,
                inner_flops: 0,
                launched_kernel: false,
                state: V::State::default(),
            });
        }
        if let Some(call) = call {
            let thread = threads.entry(call.tid).or_insert_with(idle);
            thread.advance((call.start_ns, call.end_ns), catalog, visitor)?;
            visitor.call(call, &mut thread.stack)?;
        }
    }
    let mut threads = Vec::from_iter(threads);
    threads.sort_unstable_by_key(|(tid, _)| *tid);
    for (_, mut thread) in threads {
        thread.advance((u64::MAX, u64::MAX), catalog, visitor)?;
    }
    Ok(())
}
