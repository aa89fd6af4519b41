//! Adds up the events of each process in one pass. Reports, comparisons and exports all start
//! from its totals.

pub mod accumulator;
pub mod activity;
pub mod copies;
pub mod counters;
mod flatness;
pub mod pass;
pub mod totals;
pub mod worker;
