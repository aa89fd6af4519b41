//! The report as one page that needs no network. Its script only hides, sorts and highlights.

mod activity;
mod details;
mod heading;
mod lists;
mod rows;

use std::io::{self, Write};

use rooftrace_analysis::report::{Summary, notes};

use super::markup::Escaped;
use super::scope::Choices;
use super::svg;

const STYLE: &str = include_str!("html/page.css");
const SCRIPT: &str = concat!(include_str!("html/table.js"), include_str!("html/plot.js"));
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
    write_remarks("warning", &notes::warnings(summary), out)?;
    lists::write(summary, &choices, max_rows, out)?;
    activity::write(summary, out)?;
    write_remarks("note", &notes::notes(summary), out)?;
    writeln!(
        out,
        "<footer>rooftrace {}, run {}</footer>\n</main>\n\
         <div id=\"tip\" class=\"off\" role=\"tooltip\"></div>\n<script>\n{SCRIPT}</script>\n</html>",
        env!("CARGO_PKG_VERSION"),
        Escaped(&summary.run),
    )
}

fn write_remarks(kind: &str, texts: &[String], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "<div class=\"remarks\">")?;
    for text in texts {
        let text = Escaped(text);
        writeln!(out, "<p class=\"remark {kind}\"><b>{kind}:</b> {text}</p>")?;
    }
    writeln!(out, "</div>")
}
