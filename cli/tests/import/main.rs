//! Other profilers' files, `merge` and `export`, through the command.

mod archives;
mod damage;
mod databases;
mod export;
mod faults;
mod folders;
mod json;
mod launches;
mod merge;
mod pytorch;
mod range_names;
mod recordings;
mod spreadsheets;
mod support;
mod traces;
