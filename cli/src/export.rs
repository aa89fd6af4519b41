//! `rooftrace export`.

/// Not built yet
#[derive(clap::Args)]
pub struct Args {}

pub fn main(_: Args) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("`export` is not built yet")
}
