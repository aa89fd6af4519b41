//! The tree of ops, whose branches fold.

use std::io::{self, Write};

use rooftrace_analysis::report::{OpNode, Summary};

use super::figures::{Look, Table, share, write_aside};
use crate::report::markup::Escaped;
use crate::report::tree;

/// A branch with less of the GPU time starts folded.
const OPEN_SHARE: f64 = 0.1;

pub fn write(summary: &Summary, max_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    let tree = match &summary.op_tree {
        Some(tree) if tree.nests() => tree.longest(max_rows),
        None if summary.has_ops() => {
            return write_aside("The trace does not tell which ops lay within which.", out);
        }
        _ => return Ok(()),
    };
    let look = |(place, node): (usize, &OpNode)| {
        let share = share(node.inclusive.duration_ns, summary.time.duration_ns);
        let is_branch = (tree.nodes.get(place + 1)).is_some_and(|next| next.depth > node.depth);
        let lead = match is_branch {
            true => format!(
                "<button aria-expanded=\"{}\" aria-label=\"Ops within {}\"></button>",
                share >= OPEN_SHARE,
                Escaped(&node.name),
            ),
            false => String::new(),
        };
        Look {
            depth: node.depth,
            bar: Some(("part0", share)),
            lead,
        }
    };
    let table = Table {
        label: "Op tree",
        names: "Op",
        looks: tree.nodes.iter().enumerate().map(look).collect(),
        ..Table::default()
    };
    let mut about = "Over all phases and GPUs. An op's inclusive time and cost hold those of the \
                     ops within it."
        .to_owned();
    if tree.nodes.iter().any(|node| node.parent_is_unknown) {
        about += " The trace does not tell what lay around an op marked `? >`.";
    }
    write_aside(&about, out)?;
    table.write(&tree::grid(summary, &tree, false), out)?;
    tree::about_omitted(&tree, max_rows).map_or(Ok(()), |text| write_aside(&text, out))
}
