//! Finds the graphs that a trace captured, and the operator of each of their nodes.
//!
//! A launch that is captured runs nothing. So a graph's nodes are the launches without work between
//! the beginning and the end of its capture, on any thread.

use anyhow::Result;
use rooftrace_roofline::Cost;

use super::catalog::{CallKind, Catalog};
use super::nesting::{Open, Visitor, sweep};
use super::trace::{Call, Trace};

#[derive(Default)]
pub struct Graph {
    /// In the order of their capture.
    pub nodes: Vec<Node>,
    /// Those that began during the capture and have nodes within them.
    pub ops: Vec<CapturedOp>,
    /// For each op, the place of the one around it.
    pub outers: Vec<Option<usize>>,
}

impl Graph {
    pub fn op_of(&self, node: Node) -> Option<CapturedOp> {
        node.op.map(|place| self.ops[place])
    }

    /// The places of the ops around one, from the inside out.
    pub fn around(&self, op: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.outers[op], |&outer| self.outers[outer])
    }
}

#[derive(Clone, Copy)]
pub struct Node {
    pub request: u32,
    /// The place of the innermost among the graph's ops.
    pub op: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CapturedOp {
    pub signature: u32,
    pub own_cost: Cost,
}

pub fn graphs_in(trace: &Trace, catalog: &Catalog) -> Result<Vec<Graph>> {
    let has_capture = |call: &Call| catalog.requests[call.request].kind == CallKind::BeginCapture;
    let mut finder = Finder {
        trace,
        catalog,
        graphs: Vec::new(),
        begun_ns: None,
    };
    if trace.calls.iter().any(has_capture) {
        sweep(trace, catalog, &mut finder)?;
    }
    // A capture that the trace cuts off lacks nodes.
    if finder.begun_ns.is_some() {
        finder.graphs.pop();
    }
    finder.graphs.retain(|graph| !graph.nodes.is_empty());
    Ok(finder.graphs)
}

struct Finder<'a> {
    trace: &'a Trace,
    catalog: &'a Catalog,
    graphs: Vec<Graph>,
    /// When the capture of the last graph began, while it lasts.
    begun_ns: Option<u64>,
}

/// An op's graph, its place there, and when that capture began.
type Place = Option<(usize, usize, u64)>;

impl Finder<'_> {
    /// `None` for an op that lies around the capture.
    fn enlist(&mut self, open: &mut Open<Place>, graph: usize, begun_ns: u64) -> Option<usize> {
        if open.span.start_ns > begun_ns && open.state.is_none() {
            let Graph { ops, outers, .. } = &mut self.graphs[graph];
            outers.push(None);
            open.state = Some((graph, ops.len(), begun_ns));
            ops.push(CapturedOp {
                signature: open.span.signature,
                own_cost: Cost::UNKNOWN,
            });
        }
        open.state
            .filter(|place| place.0 == graph)
            .map(|place| place.1)
    }
}

impl Visitor for Finder<'_> {
    type State = Place;

    fn call(&mut self, call: &Call, open: &mut [Open<Place>]) -> Result<()> {
        let kind = self.catalog.requests[call.request].kind;
        match (kind, self.begun_ns) {
            (CallKind::BeginCapture, _) => {
                self.graphs.push(Graph::default());
                self.begun_ns = Some(call.start_ns);
            }
            (CallKind::EndCapture, _) => self.begun_ns = None,
            (CallKind::Launch | CallKind::Copy, Some(begun_ns))
                if self.trace.work_of(call).is_empty() =>
            {
                let graph = self.graphs.len() - 1;
                let op = open.last_mut().and_then(|open| {
                    open.launched_kernel |= kind == CallKind::Launch;
                    self.enlist(open, graph, begun_ns)
                });
                let request = call.request;
                self.graphs[graph].nodes.push(Node { request, op });
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, ended: Open<Place>, open: &mut [Open<Place>]) -> Result<()> {
        if let Some((graph, place, begun_ns)) = ended.state {
            self.graphs[graph].ops[place].own_cost = ended.own_cost(self.catalog);
            if let Some(outer) = open.last_mut() {
                self.graphs[graph].outers[place] = self.enlist(outer, graph, begun_ns);
            }
        }
        Ok(())
    }
}
