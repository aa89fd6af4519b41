//! The steps that load ROCm. Each runs in a process of its own.

use std::ffi::{CStr, c_int, c_void};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use rocprofiler_sdk_sys::Api;
use rooftrace_loader::rocm::{self, Query, RUNTIMES};
use rooftrace_loader::{Library, shown};
use serde::{Deserialize, Serialize};

const FILL_BYTES: usize = 256;
const RUNTIME_FIX: &str = "check that this ROCm release supports the GPU, and that `rocminfo` \
                           shows it";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Probe {
    /// Opens the SDK, and prints its [`SdkFacts`].
    Sdk,
    /// Has HIP launch one kernel.
    Hip,
    /// Starts HSA.
    Hsa,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SdkFacts {
    pub version: String,
    /// Why it cannot count, and the fix.
    pub counting_fault: Option<(String, String)>,
}

impl Probe {
    pub fn run(self, runtime: Option<&Path>) -> Result<ExitCode> {
        let open = |stem| {
            let mut query = Query::default();
            query.explicit = runtime;
            query.search(stem).open()
        };
        let [hip, hsa] = RUNTIMES;
        match self {
            Self::Sdk => println!("{}", serde_json::to_string(&sdk_facts(runtime)?)?),
            Self::Hip => launch_kernel(&open(hip)?)?,
            Self::Hsa => start_hsa(&open(hsa)?)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// `ROOFTRACE_SDK`, unless it is empty.
pub fn requested_sdk() -> Option<PathBuf> {
    let path = std::env::var_os("ROOFTRACE_SDK")?;
    (!path.is_empty()).then(|| path.into())
}

fn sdk_facts(runtime: Option<&Path>) -> Result<SdkFacts> {
    let sdk = rocm::open_sdk(requested_sdk().as_deref(), runtime)?;
    // SAFETY: the symbols are those of an SDK 1.x, which is never closed.
    let api = unsafe { Api::resolve(|name| sdk.symbol(name)) }.map_err(|missing| {
        anyhow!(
            "{} cannot be used: {missing}\n  fix: install rocprofiler-sdk from ROCm 7.0 or later",
            shown(sdk.path())
        )
    })?;
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: it needs no initialisation, and the pointers are valid.
    unsafe { (api.get_version)(&raw mut major, &raw mut minor, &raw mut patch) };
    let counting_fault = match rocm::prepare_counting(&sdk) {
        Err(error) => Some((error.summary().into(), error.fix().into())),
        Ok(()) => api.counting.is_none().then(|| {
            let cause = "this SDK lacks the functions for counting";
            (cause.into(), "install it from ROCm 7.0 or later".into())
        }),
    };
    Ok(SdkFacts {
        version: format!("{major}.{minor}.{patch}"),
        counting_fault,
    })
}

/// Calls a function that returns 0 for success. Each argument is given with its C type.
macro_rules! call {
    ($library:expr, $name:literal $(, $argument:expr => $type:ty)*) => {{
        let function = symbol($library, $name)?;
        // SAFETY: each use gives the types that ROCm's headers declare, and valid arguments.
        let status = unsafe {
            std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> c_int>(function)(
                $($argument),*
            )
        };
        let name = $name.to_string_lossy();
        ensure!(status == 0, "{name} failed with status {status}\n  fix: {RUNTIME_FIX}");
    }};
}

fn symbol(library: &Library, name: &CStr) -> Result<*mut c_void> {
    let address = library.symbol(name).with_context(|| {
        let (path, name) = (shown(library.path()), name.to_string_lossy());
        format!("{path} does not export {name}\n  fix: reinstall it")
    })?;
    Ok(address.as_ptr())
}

/// HIP fills memory with a kernel of its own, so no compiler is needed.
fn launch_kernel(hip: &Library) -> Result<()> {
    let mut memory: *mut c_void = std::ptr::null_mut();
    call!(hip, c"hipMalloc", &raw mut memory => *mut *mut c_void, FILL_BYTES => usize);
    call!(hip, c"hipMemset", memory => *mut c_void, 1 => c_int, FILL_BYTES => usize);
    call!(hip, c"hipDeviceSynchronize");
    Ok(())
}

fn start_hsa(hsa: &Library) -> Result<()> {
    call!(hsa, c"hsa_init");
    Ok(())
}
