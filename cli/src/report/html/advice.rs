//! The findings, and what each fix would gain.

use std::io::{self, Write};

use rooftrace_analysis::report::{Fix, Subject, Summary, findings};

use super::figures::{Look, Table, share, write_aside};
use crate::report::markup::Prose;
use crate::report::timeline;

pub fn write_findings(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let findings = findings(summary);
    if findings.is_empty() {
        return Ok(());
    }
    writeln!(out, "<ol id=\"findings\" aria-label=\"Findings\">")?;
    for finding in findings {
        let (text, next_step) = (Prose(&finding.text), Prose(&finding.next_step));
        writeln!(
            out,
            "<li><p>{text}</p><p class=\"next\"><b>Next:</b> {next_step}</p></li>"
        )?;
    }
    writeln!(out, "</ol>")
}

pub fn write_fixes(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let fixes = timeline::listed_fixes(summary);
    let Some(most_ns) = fixes.iter().filter_map(|fix| fix.total_gain_ns()).max() else {
        return match (summary.fixes.is_empty(), summary.lacks_work()) {
            (true, _) => Ok(()),
            (_, true) => write_aside(
                "No gain can be estimated: too many kernels are missing or have no time.",
                out,
            ),
            (_, false) => write_aside(
                "No gain can be estimated: the trace lacks the launch calls.",
                out,
            ),
        };
    };
    let look = |fix: &&Fix| {
        let class = match fix.subject {
            Subject::Work { .. } => "part0",
            _ => "idle",
        };
        Look {
            bar: fix.total_gain_ns().map(|ns| (class, share(ns, most_ns))),
            ..Look::default()
        }
    };
    let table = Table {
        label: "What each fix would gain",
        looks: fixes.iter().map(look).collect(),
        beside_name: &["Phase", ""],
        has_phrases: true,
        ..Table::default()
    };
    write_aside(timeline::ABOUT_FIXES, out)?;
    table.write(&timeline::fixes_grid(&fixes), out)
}
