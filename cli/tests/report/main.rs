//! `report` and `diff`, through the command. The importers' tests hold every `expected.json`
//! against the report, and cut a trace at every byte.

mod any_timeline;
mod browser;
mod ceilings;
mod counters;
mod diff;
mod estimates;
mod extremes;
mod formats;
mod headroom;
mod idle;
mod inclusive;
mod machine;
mod page;
mod page_steps;
mod ranks;
mod recording;
mod steps;
#[allow(dead_code)]
#[path = "../import/support.rs"]
mod support;
mod windows;
