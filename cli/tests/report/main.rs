//! `report` and `diff`, through the command. The importers' tests hold every `expected.json`
//! against the report, and cut a trace at every byte.

mod browser;
mod ceilings;
mod counters;
mod diff;
mod extremes;
mod formats;
mod headroom;
mod inclusive;
mod page;
mod page_steps;
mod ranks;
mod recording;
#[allow(dead_code)]
#[path = "../import/support.rs"]
mod support;
mod windows;
