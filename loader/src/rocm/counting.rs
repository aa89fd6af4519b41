//! What the SDK needs for hardware counters, and would abort without.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{AQLPROFILE, search};
use crate::closure::origins;
use crate::name::shown;
use crate::{Error, Library, process};

const METRICS_PATH: &str = "ROCPROFILER_METRICS_PATH";
const DEFINITIONS_DIRECTORY: &str = "share/rocprofiler-sdk";
const OLD_NAME: &str = "counter_defs.yaml";
const NEW_NAME: &str = "config.yaml";

/// Makes sure that `sdk` will find its counter definitions, and the runtime aqlprofile.
///
/// This may set `ROCPROFILER_METRICS_PATH`, so call it at start-up, while no other thread reads
/// the environment.
pub fn prepare_counting(sdk: &Library) -> Result<(), Error> {
    let definitions = counter_definitions(sdk)?;
    offer_aqlprofile(sdk)?;
    let directory = definitions.parent().unwrap_or(&definitions);
    let own = sdk
        .path()
        .canonicalize()
        .ok()
        .and_then(|real| Some(real.parent()?.parent()?.join(DEFINITIONS_DIRECTORY)));
    if process::variable(METRICS_PATH).is_none() && own.as_deref() != Some(directory) {
        // SAFETY: the SDK takes this from the environment alone, and the caller is told when to call.
        unsafe { env::set_var(METRICS_PATH, directory) };
    }
    Ok(())
}

/// The HSA runtime opens aqlprofile by its unversioned name, which wheels do not have. An SDK that
/// needs the library links it, so having none at all is no error here.
fn offer_aqlprofile(sdk: &Library) -> Result<(), Error> {
    let beside_sdk = || search(AQLPROFILE, sdk.path().parent(), None).open();
    let Ok(aqlprofile) = beside_sdk().or_else(|_| super::open(AQLPROFILE)) else {
        return Ok(());
    };
    let name = format!("{AQLPROFILE}.so");
    aqlprofile.answer_to(name.as_ref()).map_err(|cause| {
        let path = shown(aqlprofile.path());
        Error::new(
            format!("the HSA runtime opens {name}, but only {path} exists"),
            vec![cause],
            format!("mount /proc, or copy {path} to {name} in the same folder"),
        )
    })
}

/// The file of counter definitions that `sdk` will read once [`prepare_counting`] has run.
pub fn counter_definitions(sdk: &Library) -> Result<PathBuf, Error> {
    let names = definition_names(sdk);
    let requested = process::variable(METRICS_PATH).map(PathBuf::from);
    let directories: Vec<_> = match &requested {
        Some(directory) => vec![directory.clone()],
        None => origins(sdk.path())
            .iter()
            .rev()
            // A flat bundle has `share` inside it; a multiarch directory is two levels down.
            .flat_map(|origin| [origin.parent(), Some(origin), origin.ancestors().nth(2)])
            .filter_map(|prefix| Some(prefix?.join(DEFINITIONS_DIRECTORY)))
            .collect(),
    };
    let mut details = Vec::new();
    for file in directories
        .iter()
        .flat_map(|dir| names.iter().map(|name| dir.join(name)))
    {
        match flaw_of(&file) {
            Some(flaw) => details.push(format!("{} {flaw}", shown(&file))),
            None => return Ok(file),
        }
    }
    let names = names.join(" or ");
    let fix = match requested {
        Some(_) => {
            format!("unset {METRICS_PATH}, or set it to the folder that holds this SDK's {names}")
        }
        None => format!(
            "set {METRICS_PATH} to {DEFINITIONS_DIRECTORY} of the same ROCm release; tracing works without it"
        ),
    };
    let cause = format!(
        "cannot find {names}, the counter definitions of {}",
        shown(sdk.path())
    );
    Err(Error::new(cause, details, fix))
}

/// The file was renamed after SDK 1.0 and by 1.3.2.
fn definition_names(sdk: &Library) -> &'static [&'static str] {
    type GetVersion = unsafe extern "C" fn(*mut u32, *mut u32, *mut u32) -> u32;
    let version = sdk.symbol(c"rocprofiler_get_version").map(|function| {
        let (mut major, mut minor, mut patch) = (0, 0, 0);
        // SAFETY: this is the function's type in every SDK, and it needs no initialisation.
        unsafe {
            let get_version = std::mem::transmute::<*mut _, GetVersion>(function.as_ptr());
            get_version(&raw mut major, &raw mut minor, &raw mut patch);
        }
        (major, minor, patch)
    });
    match version {
        Some((1, 0, _)) => &[OLD_NAME],
        Some(version) if version >= (1, 3, 2) => &[NEW_NAME],
        _ => &[NEW_NAME, OLD_NAME],
    }
}

fn flaw_of(file: &Path) -> Option<String> {
    if !file.is_file() {
        return Some("does not exist".into());
    }
    match File::open(file).and_then(|mut file| file.read(&mut [0])) {
        Ok(0) => Some("is empty".into()),
        Ok(_) => None,
        Err(error) => Some(format!("cannot be read: {}", error.kind())),
    }
}
