//! Other profilers' files, `merge` and `export`, through the command.

mod damage;
mod export;
mod folders;
mod merge;
mod recordings;
mod spreadsheets;
mod support;
mod traces;
