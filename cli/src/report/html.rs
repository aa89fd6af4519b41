//! The report as one page that needs no network. Its script only hides, sorts, folds and highlights.

mod advice;
mod details;
mod figures;
mod heading;
mod idle;
mod lists;
mod rows;
mod steps;
mod tree;

use std::io::{self, Write};

use rooftrace_analysis::report::{Summary, notes};

use super::markup::{Escaped, Prose};
use super::scope::Choices;
use super::svg;

const STYLE: &str = include_str!("html/page.css");
const SCRIPT: &str = concat!(
    include_str!("html/table.js"),
    include_str!("html/plot.js"),
    include_str!("html/tree.js")
);
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn write(summary: &Summary, max_rows: usize, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{} · rooftrace</title>\n<style>\n{STYLE}{}</style>\n<main>",
        Escaped(&summary.title()),
        svg::STYLE,
    )?;
    let choices = Choices::of(summary);
    heading::write(summary, &choices, out)?;
    advice::write_findings(summary, out)?;
    write_remarks("warning", &notes::warnings(summary), out)?;
    let sections: [Section<'_>; 6] = [
        ("steps", "Steps", &|out| steps::write(summary, out)),
        ("fixes", "What a fix would gain", &|out| {
            advice::write_fixes(summary, out)
        }),
        ("idle", "Idle time", &|out| idle::write(summary, out)),
        ("rows", "GPU time", &|out| {
            lists::write(summary, &choices, max_rows, out)
        }),
        ("tree", "Op tree", &|out| {
            tree::write(summary, max_rows, out)
        }),
        ("notes", "Notes", &|out| {
            write_remarks("note", &notes::notes(summary), out)
        }),
    ];
    write_sections(&sections, out)?;
    writeln!(
        out,
        "<footer>rooftrace {}, run {}</footer>\n</main>\n\
         <div id=\"tip\" class=\"off\" role=\"tooltip\"></div>\n<script>\n{SCRIPT}</script>\n</html>",
        env!("CARGO_PKG_VERSION"),
        Escaped(&summary.run),
    )
}

/// Its id, its heading, and what writes the rest.
type Section<'a> = (
    &'a str,
    &'a str,
    &'a dyn Fn(&mut dyn Write) -> io::Result<()>,
);

/// Those that have anything to say, after links to them.
fn write_sections(sections: &[Section<'_>], out: &mut dyn Write) -> io::Result<()> {
    let mut written = Vec::new();
    for (id, heading, write) in sections {
        let mut body = Vec::new();
        write(&mut body)?;
        if !body.is_empty() {
            written.push((id, heading, body));
        }
    }
    write!(out, "<nav>")?;
    for (id, heading, _) in &written {
        write!(out, "<a href=\"#{id}\">{heading}</a> ")?;
    }
    writeln!(out, "</nav>")?;
    for (id, heading, body) in &written {
        writeln!(out, "<section id=\"{id}\"><h2>{heading}</h2>")?;
        out.write_all(body)?;
        writeln!(out, "</section>")?;
    }
    Ok(())
}

fn write_remarks(kind: &str, texts: &[String], out: &mut dyn Write) -> io::Result<()> {
    for text in texts {
        let text = Prose(text);
        writeln!(out, "<p class=\"remark {kind}\"><b>{kind}:</b> {text}</p>")?;
    }
    Ok(())
}
