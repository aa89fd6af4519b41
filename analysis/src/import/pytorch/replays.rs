//! Matches the kernels of a replay with the nodes of a captured graph.
//!
//! A trace does not say which graph was launched, and a replayed kernel has only its name. So a
//! graph fits only if it has the very same kernels: one for another batch size shares most.

use foldhash::HashMap;
use rooftrace_format::LaunchShape;

use super::captures::{CapturedOp, Graph, Node};
use super::catalog::{Action, CallKind, Catalog, TextId};
use super::trace::Work;

/// The nodes of one graph that a replay ran.
pub struct Match<'a> {
    pub graph: &'a Graph,
    /// For each piece of work; `None` where several nodes of different ops could be its.
    pub nodes: Vec<Option<Node>>,
    /// Other graphs fit too, whose operators have the same names but other shapes.
    pub is_one_of_several: bool,
    /// The trace lacks the last few kernels of the replay.
    pub is_cut: bool,
    /// For each op of the graph: a like op within other ops may have launched its kernels.
    pub has_rival: Vec<bool>,
}

/// `op_names` numbers the names that reports give to signatures.
pub fn find<'a>(
    work: &[Work],
    graphs: &'a [Graph],
    catalog: &Catalog,
    op_names: &[u32],
) -> Option<Match<'a>> {
    let ran = Vec::from_iter(work.iter().map(|work| kernel_of(work, catalog)));
    let fitting = |is_cut| {
        let paired = |graph| Some((graph, pair(&ran, graph, is_cut, catalog)?));
        let all = Vec::from_iter(graphs.iter().filter_map(paired));
        (!all.is_empty()).then_some((all, is_cut))
    };
    let (mut others, is_cut) = fitting(false).or_else(|| fitting(true))?;
    let (graph, (nodes, in_order)) = others.pop()?;
    let names_around = |graph: &Graph, op: usize| {
        let name = |outer: usize| op_names[graph.ops[outer].signature as usize];
        Vec::from_iter(graph.around(op).map(name))
    };
    let mut has_rival = vec![false; graph.ops.len()];
    if !in_order {
        let mut by_kernel = HashMap::<TextId, Vec<usize>>::default();
        for node in &graph.nodes {
            if let (Some(kernel), Some(op)) = (catalog.requests[node.request].kernel, node.op) {
                by_kernel.entry(kernel).or_default().push(op);
            }
        }
        for ops in by_kernel.values() {
            let first = names_around(graph, ops[0]);
            if ops.iter().any(|&op| names_around(graph, op) != first) {
                ops.iter().for_each(|&op| has_rival[op] = true);
            }
        }
    }
    let name = |op: CapturedOp| catalog.signatures[op.signature].name;
    let mut is_one_of_several = false;
    for (other, (its_nodes, _)) in others {
        for (node, its_node) in nodes.iter().zip(its_nodes) {
            let op = node.and_then(|node| graph.op_of(node));
            let its_op = its_node.and_then(|node| other.op_of(node));
            if op.map(name) != its_op.map(name) {
                return None;
            }
            is_one_of_several |= op != its_op;
            if let (Some(op), Some(its_op)) =
                (node.and_then(|it| it.op), its_node.and_then(|it| it.op))
            {
                has_rival[op] |= names_around(graph, op) != names_around(other, its_op);
            }
        }
    }
    Some(Match {
        graph,
        nodes,
        is_one_of_several,
        is_cut,
        has_rival,
    })
}

type Ran = (TextId, Option<LaunchShape>);

/// `None` for a copy or a fill, which the runtime may do with a kernel of its own.
fn kernel_of(work: &Work, catalog: &Catalog) -> Option<Ran> {
    match catalog.commands[work.command].action {
        Action::Kernel(name, shape) if !catalog.texts[name].starts_with("__amd_rocclr_") => {
            Some((name, shape))
        }
        _ => None,
    }
}

/// Also tells whether the kernels ran in the order of their capture.
fn pair(
    ran: &[Option<Ran>],
    graph: &Graph,
    is_cut: bool,
    catalog: &Catalog,
) -> Option<(Vec<Option<Node>>, bool)> {
    let is_launch = |node: &Node| catalog.requests[node.request].kind == CallKind::Launch;
    let (launches, copies): (Vec<Node>, Vec<Node>) =
        graph.nodes.iter().partition(|it| is_launch(it));
    let kernels = Vec::from_iter(ran.iter().flatten().copied());
    // The profiler may lose the last kernel of a long graph, even in every replay.
    let most_missing = if is_cut { launches.len() / 100 } else { 0 };
    if launches.len().checked_sub(kernels.len())? > most_missing {
        return None;
    }
    let in_order = is_same_sequence(&kernels, &launches, catalog);
    if is_cut && !in_order {
        return None;
    }
    let mut of_kernels = match in_order {
        true => launches.into_iter().map(Some).collect(),
        false => pair_by_name(&kernels, &launches, graph, catalog)?,
    }
    .into_iter();
    let are_copies_known = in_order && copies.len() == ran.len() - kernels.len();
    let mut of_copies = copies.into_iter().filter(|_| are_copies_known);
    let node_of = |work: &Option<Ran>| match work {
        Some(_) => of_kernels.next().flatten(),
        None => of_copies.next(),
    };
    Some((ran.iter().map(node_of).collect(), in_order))
}

/// A few calls do not record their kernel. Those around them then tell which it is.
fn is_same_sequence(kernels: &[Ran], launches: &[Node], catalog: &Catalog) -> bool {
    let requests = || launches.iter().map(|node| &catalog.requests[node.request]);
    let nameless = requests()
        .filter(|request| request.kernel.is_none())
        .count();
    2 * nameless <= launches.len()
        && kernels
            .iter()
            .zip(requests())
            .all(|(&(name, shape), request)| {
                request.kernel.is_none_or(|own| own == name) && may_be_same(shape, request.shape)
            })
}

/// Newer releases record a replayed kernel's grid, in either unit, and older ones zeros or nothing.
fn may_be_same(ran: Option<LaunchShape>, captured: Option<LaunchShape>) -> bool {
    let Some((ran, captured)) = ran.filter(|ran| !ran.grid.contains(&0)).zip(captured) else {
        return true;
    };
    let scaled = |axis: usize| captured.grid[axis].saturating_mul(captured.workgroup[axis]);
    ran.grid == captured.grid || ran.grid == std::array::from_fn(scaled)
}

/// Parallel branches run in any order. A kernel is then known only if all the nodes with its name
/// belong to calls that are alike.
fn pair_by_name(
    kernels: &[Ran],
    launches: &[Node],
    graph: &Graph,
    catalog: &Catalog,
) -> Option<Vec<Option<Node>>> {
    let likeness = |node: &Node| graph.op_of(*node);
    let mut by_name = HashMap::<TextId, (Vec<Node>, bool)>::default();
    for node in launches.iter().rev() {
        let name = catalog.requests[node.request].kernel?;
        let (nodes, differ) = by_name.entry(name).or_default();
        *differ |= nodes
            .last()
            .is_some_and(|other| likeness(other) != likeness(node));
        nodes.push(*node);
    }
    let take = |&(name, shape): &Ran| {
        let (nodes, differ) = by_name.get_mut(&name)?;
        let node = nodes.pop()?;
        let fits = *differ || may_be_same(shape, catalog.requests[node.request].shape);
        fits.then_some((!*differ).then_some(node))
    };
    kernels.iter().map(take).collect()
}
