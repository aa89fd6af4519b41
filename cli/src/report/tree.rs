//! The tree of ops, as a section of the table.

use std::io::{self, Write};

use rooftrace_analysis::report::{By, OpNode, OpTree, Summary};
use rooftrace_analysis::units::{count, count_of, metric, percent, time};
use rooftrace_roofline::Figure;

use super::grid::Align::{Left, Right};
use super::grid::Grid;
use super::labels;

/// Nothing unless ops nest. It gets half as many lines as the list of ops.
pub fn write_table(
    summary: &Summary,
    max_rows: usize,
    width: Option<usize>,
    full_names: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let is_wanted = summary.by() == By::Op;
    let Some(tree) = summary
        .op_tree
        .as_ref()
        .filter(|it| is_wanted && it.nests())
    else {
        return Ok(());
    };
    let tree = tree.longest(max_rows.div_ceil(2));
    writeln!(out)?;
    grid(summary, &tree, full_names).write(out, width.filter(|_| !full_names))?;
    about_omitted(&tree, max_rows).map_or(Ok(()), |text| writeln!(out, "{text}"))
}

pub fn grid(summary: &Summary, tree: &OpTree, full_names: bool) -> Grid {
    let mut grid = Grid::default();
    let mut column = |heading, align, cell: &dyn Fn(&OpNode) -> Option<String>| {
        grid.column(heading, align, tree.nodes.iter().map(cell));
    };
    column("Op tree", Left, &|node| {
        let name = match full_names {
            true => node.name.to_string(),
            false => labels::shorten(By::Op, &node.name),
        };
        let outer = if node.parent_is_unknown { "? > " } else { "" };
        Some(format!("{}{outer}{name}", "  ".repeat(node.depth)))
    });
    column("Calls", Right, &|node| Some(count(node.calls)));
    column("Inclusive", Right, &|node| {
        let mark = at_least(node.inclusive.is_lower_bound);
        Some(format!("{mark}{}", time(node.inclusive.duration_ns as f64)))
    });
    column("Share", Right, &|node| {
        let whole_ns = Some(summary.time.duration_ns).filter(|&ns| ns > 0)?;
        Some(percent(node.inclusive.duration_ns as f64 / whole_ns as f64))
    });
    column("Own", Right, &|node| Some(time(node.duration_ns as f64)));
    column("Work", Right, &|node| {
        amount(node.inclusive.flops(), "FLOP")
    });
    column("Bytes", Right, &|node| amount(node.inclusive.bytes(), "B"));
    column("Headroom", Right, &|node| {
        let is_at_most = node.inclusive.headroom_is_upper_bound();
        let mark = if is_at_most { "≤" } else { "" };
        Some(format!("{mark}{}", time(node.inclusive.headroom_ns()?)))
    });
    grid
}

pub fn about_omitted(tree: &OpTree, max_rows: usize) -> Option<String> {
    (tree.omitted > 0).then(|| {
        let omitted = count_of(tree.omitted as u64, "shorter op");
        let is_all = max_rows == usize::MAX;
        let remedy = if is_all {
            "--name finds"
        } else {
            "--top 0 lists"
        };
        format!("The tree leaves out {omitted}; {remedy} them.")
    })
}

fn at_least(is_lower_bound: bool) -> &'static str {
    if is_lower_bound { "≥" } else { "" }
}

fn amount(figure: Option<Figure>, unit: &str) -> Option<String> {
    figure.map(|it| format!("{}{}", at_least(it.lower_bound), metric(it.value, unit)))
}
