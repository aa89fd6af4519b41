//! Chooses the roofs that a report holds a GPU against.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rooftrace_roofline::{Ceilings, Device, Level, Precision, Unit};

use super::file::{self, CeilingsFile};
use super::{Roof, roofline_csv};
use crate::import::{say, text};

/// The value of `--ceilings` that passes over every measurement.
const VENDOR: &str = "vendor";
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(clap::Args, Clone, Default)]
pub struct Source {
    /// A ceilings file, rocprof-compute's roofline.csv, or `vendor` for the data sheet's peaks
    /// [default: what `rooftrace ceilings` saved, else `vendor`]
    #[arg(long = "ceilings", value_name = "FILE", env = "ROOFTRACE_CEILINGS")]
    given: Option<PathBuf>,

    #[arg(skip)]
    recorded: Option<PathBuf>,
}

impl Source {
    /// For a caller that has no flags of its own.
    pub fn from_env() -> Self {
        let given = std::env::var_os("ROOFTRACE_CEILINGS").filter(|path| !path.is_empty());
        Self {
            given: given.map(PathBuf::from),
            recorded: None,
        }
    }

    /// Adds the `roofline.csv` that came with a recording. Only `--ceilings` goes before it.
    pub fn with_recorded(&self, roofline_csv: Option<&Path>) -> Self {
        Self {
            given: self.given.clone(),
            recorded: roofline_csv.map(Path::to_owned),
        }
    }

    /// The roofs of `device`, or `None` if nothing is known of it. The vendor's peaks stand in
    /// for those that a file lacks.
    pub fn resolve(&self, device: &Device) -> Result<Option<Ceilings>> {
        self.resolve_with(device, file::saved_path().as_deref())
    }

    fn resolve_with(&self, device: &Device, saved: Option<&Path>) -> Result<Option<Ceilings>> {
        let vendor = Ceilings::vendor(device);
        let Some(mut measured) = self.measured(device, saved)? else {
            return Ok(vendor);
        };
        if let Some(vendor) = &vendor {
            measured.fill_from(vendor);
        }
        Ok(Some(measured))
    }

    fn measured(&self, device: &Device, saved: Option<&Path>) -> Result<Option<Ceilings>> {
        if let Some(given) = &self.given {
            if given == Path::new(VENDOR) {
                return Ok(None);
            }
            if let Some(ceilings) = read(given, device)? {
                warn_if_foreign(given, &ceilings, device);
                return Ok(Some(ceilings));
            }
            warn(&format!(
                "{} has no entry for {}; add one, or remove \"arch\", \"product\", \
                 \"pci_device_id\" and \"compute_units\" from an entry to apply it to any GPU",
                given.display(),
                file::describe(device)
            ));
        }
        // The user did not ask for these, so a fault in one must not cost them the report.
        let unasked = [self.recorded.as_deref(), saved.filter(|path| path.exists())];
        Ok(unasked.into_iter().flatten().find_map(|path| {
            read(path, device)
                .inspect_err(|error| warn(&format!("passing over ceilings: {error:#}")))
                .ok()?
        }))
    }
}

/// Judges by the two roofs that any benchmark gets near. Vector rates depend on packing.
fn warn_if_foreign(path: &Path, given: &Ceilings, device: &Device) {
    let Some(vendor) = Ceilings::vendor(device) else {
        return;
    };
    let telling = [
        Roof::Bandwidth(Level::Memory),
        Roof::Compute(Unit::Matrix, Precision::F16),
    ];
    let far = |roof: Roof| {
        let share = roof.of(given)? / roof.of(&vendor)?;
        (!(0.5..=1.25).contains(&share)).then(|| format!("{roof} is {:.0}%", share * 100.0))
    };
    let found: Vec<_> = telling.into_iter().filter_map(far).collect();
    if !found.is_empty() {
        warn(&format!(
            "the ceilings in {} are far from the vendor's peaks for {}: {} of the peak. They are \
             used as given; if they are another GPU's, run `rooftrace ceilings` on this one",
            path.display(),
            file::describe(device),
            found.join(" and "),
        ));
    }
}

pub(super) fn warn(message: &str) {
    say(&format!("warning: {message}"));
}

/// Tells the two formats apart by content.
fn read(path: &Path, device: &Device) -> Result<Option<Ceilings>> {
    let bytes = read_small(path)?;
    let text = text_of(&bytes);
    if text.trim_start().starts_with(['{', '[']) {
        return Ok(CeilingsFile::parse(&text, path)?.ceilings_of(device, path));
    }
    roofline_csv::read(path, &bytes, device).map(Some)
}

pub(super) fn read_small(path: &Path) -> Result<Vec<u8>> {
    let failure = || format!("cannot read the ceilings in {}", path.display());
    if !path.metadata().with_context(failure)?.is_file() {
        bail!(
            "{} is not a regular file; name a ceilings file or a roofline.csv",
            path.display()
        );
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .with_context(failure)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        bail!(
            "{} is larger than 1 MiB, so it is neither a ceilings file nor a roofline.csv",
            path.display()
        );
    }
    Ok(bytes)
}

/// Whatever encoding an editor chose.
pub(super) fn text_of(bytes: &[u8]) -> String {
    let text = text::from_utf16(bytes).unwrap_or_else(|| text::decode(bytes).into_owned());
    text.trim_start_matches('\u{feff}').to_owned()
}

#[cfg(test)]
mod tests;
