//! `rooftrace demo`.

/// Not built yet
#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: Args) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("`demo` is not built yet")
}
