//! Recording that the program starts and ends itself.

use rooftrace_loader::{Library, rocm};

use super::{hosted, shared};
use crate::app::lane;
use crate::options::Settings;
use crate::os::{self, lock};
use crate::sdk::{client, hsa};
use crate::{Error, ErrorKind, Options, Summary, identity, say};

/// Connects to the SDK, unless that was done before.
fn connect(settings: &Settings) -> Result<(), Error> {
    if let Some(client) = client::get() {
        if settings.counters && client.counting.is_none() {
            let cause = "counters cannot be turned on after this process's first start";
            return Err(Error::with_fix(
                ErrorKind::Counters,
                cause,
                "ask for them in the first call of `prepare` or `start`",
            ));
        }
        return Ok(());
    }
    if client::sdk().is_none() && hsa::is_runtime_open() {
        return Err(Error::with_fix(
            ErrorKind::TooLate,
            "the GPU runtime started before rooftrace did, so its queues cannot be traced",
            "call `start` or `prepare` before the first HIP call, or use `rooftrace run`",
        ));
    }
    for warning in Settings::unknown_variables() {
        say(&format!("warning: {warning}"));
    }
    let sdk = client::open(settings, None)?;
    provide_for_runtime_without_register()?;
    lane::set_queue_kib(settings.queue_kib);
    client::connect(sdk).map(drop)
}

/// Such a runtime gives its table only to a library that `HSA_TOOLS_LIB` names.
fn provide_for_runtime_without_register() -> Result<(), Error> {
    let runtime = Library::mapped("libhsa-runtime64");
    let has_register = runtime
        .as_ref()
        .and_then(|runtime| rocm::links_register(runtime.path()));
    let is_disabled = |name, value| std::env::var_os(name).is_some_and(|set| set == value);
    let is_disabled = is_disabled("HSA_TOOLS_DISABLE_REGISTER", "1")
        || is_disabled("ROCPROFILER_REGISTER_ENABLED", "0");
    if has_register == Some(true) && !is_disabled {
        return Ok(());
    }
    match (rocm::find_preload_library(), runtime) {
        (Some(library), _) => {
            os::set_variable(hosted::FORWARD_ONLY, "1");
            hosted::add_to_hsa_tools(&library);
            Ok(())
        }
        (None, Some(runtime)) if has_register == Some(false) || is_disabled => {
            Err(Error::with_fix(
                ErrorKind::NoSdk,
                format!(
                    "{} does not use rocprofiler-register, so it can be traced only through \
                 librooftrace_preload.so, which was not found",
                    runtime.path().display()
                ),
                "put librooftrace_preload.so beside the program, or use `rooftrace run`",
            ))
        }
        (None, _) => Ok(()),
    }
}

pub fn prepare(options: &Options) -> Result<(), Error> {
    let _starting = lock(&shared().starting);
    connect(&Settings::resolve(options)?)
}

pub fn start(options: &Options) -> Result<(), Error> {
    let _starting = lock(&shared().starting);
    if super::session().is_some() {
        let cause = "a recording is in progress in this process";
        return Err(Error::with_fix(
            ErrorKind::AlreadyRecording,
            cause,
            "finish it first",
        ));
    }
    let mut settings = Settings::resolve(options)?;
    // Forked workers belong to the same run.
    settings.run_id.get_or_insert_with(identity::new_run_id);
    connect(&settings)?;
    lane::all().for_each(|lane| lane.ring.discard());
    super::begin_session(&settings)?;
    *lock(&shared().standing_order) = Some(settings);
    Ok(())
}

pub fn not_recording() -> Error {
    Error::with_fix(
        ErrorKind::NotRecording,
        "no recording is in progress",
        "call `start` first",
    )
}

pub fn finish() -> Result<Summary, Error> {
    let _starting = lock(&shared().starting);
    *lock(&shared().standing_order) = None;
    let session = lock(&shared().session).take();
    session.ok_or_else(not_recording)?.finish()
}
