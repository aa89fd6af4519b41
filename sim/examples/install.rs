//! Writes the simulated ROCm into a folder, for scripts and for trying things by hand.

use std::path::Path;
use std::process::ExitCode;

use rooftrace_sim::{Flavour, Rocm};

fn main() -> std::io::Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (root, flavour) = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [root] => (root, Flavour::Current),
        [root, "without-register"] => (root, Flavour::WithoutRegister),
        [root, "rocm-7.0"] => (root, Flavour::Rocm70),
        _ => {
            eprintln!("usage: install NEW_FOLDER [without-register | rocm-7.0]");
            return Ok(ExitCode::FAILURE);
        }
    };
    let rocm = Rocm::install(Path::new(root), flavour)?;
    println!("{}", rocm.player().display());
    Ok(ExitCode::SUCCESS)
}
