//! `rooftrace merge`.

/// Not built yet
#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: Args) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("`merge` is not built yet")
}
