//! A capture in progress. At each op's begin and end, the nodes that are new go to the innermost op.
//!
//! They are found by walking back from each stream's latest nodes to those already known. That needs
//! no sight of the launch calls, so it works for every way of launching, and visits each node once.

use foldhash::HashMap;
use rooftrace_format::RangeName;
use rooftrace_roofline::Cost;

use super::hip::{CapturingGraph, Handle};
use super::plan::{CapturedCall, Owner, Plan};
use crate::app::entry::amended;
use crate::app::label::{self, Label};
use crate::app::state;
use crate::{text, warnings};

const MAX_NODES: usize = 1 << 16;
const MAX_CALLS: usize = 1 << 16;
/// Up to this size, a marked capture finds the nodes of side streams by listing the whole graph.
const MAX_LISTED_NODES: usize = 128;

const SECOND_THREAD: &str =
    "a second thread used its streams during capture: capture on one thread";
const UNSEEN_STREAM: &str = "they were added through a stream that rooftrace could not see join \
                             the capture: use `rooftrace run`, and add nodes only by launching";
const NO_NODES: &str = "HIP would not list them during capture: use ROCm 6.0 or later";

/// An inferred call. Its nodes are those of the op around them until it ends with a name.
struct OpenCall {
    token: u64,
    /// Empty until it is named.
    label: Vec<u64>,
    cost: Cost,
    nodes: Vec<Handle>,
}

pub struct Capture {
    pub graph: Handle,
    /// The one that began it, and then those that joined.
    pub streams: Vec<Handle>,
    /// The thread whose ops own the nodes.
    pub thread: u64,
    /// It was begun by the engine's own mark, so HIP's calls are not seen, nor streams that join.
    pub is_marked: bool,
    /// The first stream's latest nodes, when they were last looked at.
    frontier: Vec<Handle>,
    owner_of_node: HashMap<Handle, Owner>,
    /// Tokens and owners, innermost last.
    open: Vec<(u64, Owner)>,
    open_call: Option<OpenCall>,
    /// By a label's words and its parent.
    index_of_label: HashMap<(Vec<u64>, Option<u32>), u32>,
    plan: Plan,
    /// Why nodes are no longer given ops.
    stopped_because: Option<&'static str>,
}

impl Capture {
    /// `None` unless the stream is capturing.
    ///
    /// # Safety
    /// `stream` must exist until the capture is dropped.
    pub unsafe fn begin(stream: Handle, thread: u64, is_marked: bool) -> Option<Self> {
        // SAFETY: the caller vouches for the stream.
        let graph = unsafe { CapturingGraph::of(stream) }?;
        // A capture may add to a graph that has nodes.
        let earlier = graph.nodes(0).into_iter().flatten();
        state::count_capture(true);
        Some(Self {
            graph: graph.handle,
            streams: vec![stream],
            thread,
            is_marked,
            owner_of_node: earlier.map(|node| (node, Owner::Outside)).collect(),
            frontier: graph.frontier,
            open: Vec::new(),
            open_call: None,
            index_of_label: HashMap::default(),
            plan: Plan::default(),
            stopped_because: None,
        })
    }

    pub fn is_active(&self) -> bool {
        self.graph_of(self.streams[0]).is_some()
    }

    fn graph_of(&self, stream: Handle) -> Option<CapturingGraph> {
        // SAFETY: `begin`'s caller vouched for the first stream, and others leave as they are destroyed.
        unsafe { CapturingGraph::of(stream) }.filter(|graph| graph.handle == self.graph)
    }

    /// Gives the new nodes to the innermost op. False if the capture is over.
    pub fn assign_new_nodes(&mut self) -> bool {
        let is_capturing = self.assign_new_nodes_of(self.streams[0]);
        for index in 1..self.streams.len() {
            self.assign_new_nodes_of(self.streams[index]);
        }
        is_capturing
    }

    pub fn assign_new_nodes_of(&mut self, stream: Handle) -> bool {
        let Some(graph) = self.graph_of(stream) else {
            return false;
        };
        if self.stopped_because.is_none() {
            self.stopped_because = self.assign(graph).err();
        }
        true
    }

    fn assign(&mut self, graph: CapturingGraph) -> Result<(), &'static str> {
        let owner = self.open.last().map_or(Owner::Outside, |open| open.1);
        let known_count = self.owner_of_node.len();
        let new = if self.is_marked && known_count < MAX_LISTED_NODES {
            let mut new = graph.nodes(known_count + 8).ok_or(NO_NODES)?;
            new.retain(|node| !self.owner_of_node.contains_key(node));
            self.owner_of_node
                .extend(new.iter().map(|&node| (node, owner)));
            new
        } else {
            let (new, is_chain) = self.walk_back(&graph, owner)?;
            // An unseen stream's nodes appear only once it joins, and then they branch off.
            if self.is_marked && !is_chain {
                self.owner_of_node
                    .extend(new.iter().map(|&node| (node, Owner::Unknown)));
            }
            new
        };
        if let Some(call) = &mut self.open_call {
            call.nodes.extend(new);
        }
        self.frontier = graph.frontier;
        match self.owner_of_node.len() {
            ..=MAX_NODES => Ok(()),
            _ => Err("it has more than 65,536 nodes: split it"),
        }
    }

    /// Returns the new nodes, and whether they are one chain that follows known nodes.
    fn walk_back(
        &mut self,
        graph: &CapturingGraph,
        owner: Owner,
    ) -> Result<(Vec<Handle>, bool), &'static str> {
        let mut is_chain = graph.frontier.len() == 1 && !self.frontier.is_empty();
        let mut new = Vec::new();
        let mut add = |nodes: &[Handle], new: &mut Vec<Handle>| {
            for &node in nodes {
                self.owner_of_node.entry(node).or_insert_with(|| {
                    new.push(node);
                    owner
                });
            }
        };
        add(&graph.frontier, &mut new);
        let mut visited = 0;
        while let Some(&node) = new.get(visited) {
            visited += 1;
            let (dependencies, count) = (graph.dependencies(node).ok_or(NO_NODES)?, new.len());
            add(&dependencies, &mut new);
            is_chain &= dependencies.len() == 1 || new.len() == count;
        }
        Ok((new, is_chain))
    }

    /// What that thread adds from now on would go to the capturing thread's op.
    pub fn note_second_thread(&mut self) {
        self.stopped_because.get_or_insert(SECOND_THREAD);
    }

    pub fn node_count(&self) -> usize {
        self.owner_of_node.len()
    }

    fn is_full(&self) -> bool {
        self.plan.calls.len().max(self.plan.labels.len()) >= MAX_CALLS
    }

    fn index_of(&mut self, label: Vec<u64>, parent: Option<u32>) -> u32 {
        let index = self.index_of_label.entry((label, parent));
        *index.or_insert_with_key(|(words, _)| self.plan.add_label(words.clone(), parent))
    }

    pub fn begin_call(&mut self, token: u64) {
        self.open_call = Some(OpenCall {
            token,
            label: Vec::new(),
            cost: Cost::UNKNOWN,
            nodes: Vec::new(),
        });
    }

    pub fn name_call(&mut self, label: &[u64], cost: Cost) {
        if let Some(call) = &mut self.open_call {
            (call.label, call.cost) = (label.to_vec(), cost);
        }
    }

    /// The call counts within the op that has its first node.
    fn end_call(&mut self) {
        let call = self.open_call.take();
        let Some(mut call) = call.filter(|call| !call.label.is_empty() && !self.is_full()) else {
            return;
        };
        let mut index_within = |capture: &mut Self, owner: Owner| {
            label::set_within(&mut call.label, owner.label());
            capture.index_of(call.label.clone(), None)
        };
        let mut first = None;
        for node in call.nodes {
            let owner = self.owner_of_node[&node];
            if owner != Owner::Unknown {
                let label = index_within(self, owner);
                self.owner_of_node.insert(node, Owner::Label(label));
                first.get_or_insert(label);
            }
        }
        let around = self.open.last().map_or(Owner::Outside, |open| open.1);
        let label = first.unwrap_or_else(|| index_within(self, around));
        self.plan.calls.push(CapturedCall {
            label,
            cost: call.cost,
            token: call.token,
            is_kept: false,
        });
    }

    pub fn begin_op(&mut self, token: u64, label: &Label<'_>, mut cost: Cost, is_call: bool) {
        if self.is_full() {
            self.stopped_because
                .get_or_insert("it has more than 65,536 ops: split it");
            return;
        }
        if label.sizes().is_range() {
            cost.flops = RangeName::read(&text::readable(label.name)).flops();
        }
        let parent = self.open.last().and_then(|open| open.1.label());
        let label = self.index_of(label.to_words(), parent);
        self.open.push((token, Owner::Label(label)));
        self.plan.calls.extend(is_call.then_some(CapturedCall {
            label,
            cost,
            token,
            is_kept: false,
        }));
    }

    pub fn end_op(&mut self, token: u64) {
        if (self.open_call.as_ref()).is_some_and(|call| call.token == token) {
            self.assign_new_nodes();
            self.end_call();
        } else if let Some(position) = self.open.iter().rposition(|open| open.0 == token) {
            self.assign_new_nodes();
            self.open.remove(position);
        }
    }

    fn call(&mut self, token: u64) -> Option<&mut CapturedCall> {
        self.plan.calls.iter_mut().rfind(|call| call.token == token)
    }

    pub fn set_cost(&mut self, token: u64, cost: Cost) {
        if let Some(call) = self.open_call.as_mut().filter(|call| call.token == token) {
            call.cost = amended(call.cost, cost);
        } else if let Some(call) = self.call(token) {
            call.cost = amended(call.cost, cost);
        }
    }

    pub fn issue_ticket(&mut self, token: u64) {
        if let Some(call) = self.call(token) {
            call.is_kept = true;
        }
    }

    /// For a capture that is over, although its end was not seen.
    pub fn abandon(&self) {
        if !self.plan.labels.is_empty() {
            warnings::add(
                "a graph's kernels get no op, because its capture failed or ended unseen: check \
                 the result of hipStreamEndCapture, and put any end-of-capture mark before it",
            );
        }
    }

    /// Must come while the stream still captures.
    pub fn finish(mut self) -> Option<Plan> {
        if !self.assign_new_nodes_of(self.streams[0]) {
            self.abandon();
            return None;
        }
        self.end_call();
        let graph = self.graph_of(self.streams[0])?;
        let mut plan = std::mem::take(&mut self.plan);
        let mut fault = None;
        if let Some((handles, edges)) = graph.nodes(self.owner_of_node.len()).zip(graph.edges()) {
            let owner = |node| {
                self.owner_of_node
                    .get(node)
                    .copied()
                    .unwrap_or(Owner::Unknown)
            };
            let nodes: Vec<_> = handles
                .iter()
                .map(|node| graph.describe(*node, owner(node)))
                .collect();
            let index_of_node: HashMap<_, _> = handles.iter().copied().zip(0..).collect();
            let index = |node| index_of_node.get(&node).copied();
            let edges = edges
                .into_iter()
                .filter_map(|(from, to)| index(from).zip(index(to)));
            plan.add_nodes(&nodes, &edges.collect::<Vec<_>>());
            if nodes
                .iter()
                .any(|node| node.work.is_some() && node.owner == Owner::Unknown)
            {
                fault = self.stopped_because.or(Some(UNSEEN_STREAM));
            }
        } else {
            fault = Some(NO_NODES);
        }
        if let Some(fault) = fault.filter(|_| !plan.labels.is_empty()) {
            warnings::add(format!(
                "some of a graph's kernels get no op, because {fault}"
            ));
            // A call that has lost some of its kernels would show too high a rate.
            plan.calls
                .iter_mut()
                .for_each(|call| (call.cost, call.is_kept) = (Cost::UNKNOWN, false));
        }
        Some(plan)
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        state::count_capture(false);
    }
}
