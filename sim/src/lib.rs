//! A simulated ROCm, for tests and the demo.
//!
//! It is a set of small C libraries with the names, dependencies and C ABI of AMD's, and a player
//! that runs a script on them. `docs/testing.md` describes the scripts and the settings.
//!
//! ```
//! use rooftrace_sim::{Flavour, Rocm};
//!
//! let folder = tempfile::tempdir()?;
//! let rocm = Rocm::install(folder.path(), Flavour::Current)?;
//! let script = "kernel gemm ns=5000; repeat 3; range layer; launch gemm; end; end; sync";
//! assert!(std::process::Command::new(rocm.player()).args(["-c", script]).status()?.success());
//! # Ok::<(), std::io::Error>(())
//! ```
#![forbid(unsafe_code)]

mod install;
mod part;

use std::fmt::Write;

pub use install::{Entry, Flavour, Rocm};
pub use part::Part;

/// Makes any bytes one word of a script.
pub fn escape(text: impl AsRef<[u8]>) -> String {
    let mut word = String::new();
    for &byte in text.as_ref() {
        if byte.is_ascii_graphic() && !b"%;".contains(&byte) {
            word.push(char::from(byte));
        } else {
            write!(word, "%{byte:02x}").expect("a string takes any text");
        }
    }
    word
}
