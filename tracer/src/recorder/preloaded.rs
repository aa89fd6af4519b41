//! Recording by the preload library, which starts when the program first uses a GPU.

use std::ffi::{CStr, CString, OsString, c_char, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Once, OnceLock};

use rocprofiler_sdk_sys::{rocprofiler_client_id_t, rocprofiler_tool_configure_result_t};
use rooftrace_loader::{Library, environment, rocm};

use super::current::{self, ThisProcess};
use super::selection;
use crate::app::state;
use crate::app::thread_queue::THREAD_QUEUES;
use crate::backend::hip;
use crate::backend::sdk::{Sdk, client};
use crate::backend::{Backend as _, Lifecycle, versions};
use crate::error::{Error, ErrorKind};
use crate::hooks::Hook;
use crate::identity;
use crate::options::{Backend, Options, Settings};
use crate::summary::Summary;
use crate::system::fork::PerProcess;
use crate::system::lock::Lock;
use crate::system::message::say;
use crate::system::os;
use crate::system::status::{self, Status};

/// The table that only the preload library exports.
pub const SYMBOL: &CStr = c"rooftrace_preloaded_v1";
/// Set by a linked recorder that needs this library only to pass HSA's table on.
pub const FORWARD_ONLY: &str = "ROOFTRACE_FORWARD_ONLY";
const HSA_TOOLS: &str = "HSA_TOOLS_LIB";

/// Unset in every copy of this code but that of the preload library.
static SETTINGS: OnceLock<Result<Settings, Error>> = OnceLock::new();
static IS_GUEST: AtomicBool = AtomicBool::new(false);
static BEGIN: Once = Once::new();
static HAS_HIP_TABLE: AtomicBool = AtomicBool::new(false);
static HAS_HSA_TABLE: AtomicBool = AtomicBool::new(false);
/// Tables that came before any use of a GPU.
static WAITING: PerProcess<Lock<Vec<ApiTable>>> = PerProcess::inheriting(|parents| {
    let tables = parents.and_then(|parents| Some(parents.try_lock()?.clone()));
    Lock::new(tables.unwrap_or_default())
});

/// The functions of a runtime, which it lets profilers wrap.
#[derive(Clone)]
pub struct ApiTable {
    name: CString,
    version: u64,
    tables: Vec<usize>,
}

impl ApiTable {
    /// # Safety
    /// `tables` must be those that the library called `name` gives to rocprofiler-register.
    pub unsafe fn new(name: &CStr, version: u64, tables: &[*mut c_void]) -> Self {
        Self {
            name: name.into(),
            version,
            tables: tables.iter().map(|&table| table as usize).collect(),
        }
    }

    fn pass_to(mut self, sdk: &Sdk) -> bool {
        let (tables, count) = (self.tables.as_mut_ptr().cast(), self.tables.len() as u64);
        // SAFETY: `new`'s caller vouched for the tables.
        let pass = |set: rocprofiler_sdk_sys::SetApiTable| unsafe {
            set(self.name.as_ptr(), self.version, 0, tables, count)
        };
        sdk.api.set_api_table.is_some_and(|set| pass(set) == 0)
    }
}

/// Whether this copy of the code is the preload library, and records the process.
pub fn is_this_copy() -> bool {
    SETTINGS.get().is_some()
}

/// Opened privately, the library sees no runtime start, unless `HSA_TOOLS_LIB` opened it.
pub fn check_that_hooks_work() -> Result<(), Error> {
    if is_this_copy() && !BEGIN.is_completed() && os::global_symbol(SYMBOL).is_null() {
        return Err(Error::with_fix(
            ErrorKind::TooLate,
            "librooftrace_preload.so was opened after the program had started",
            "name it in LD_PRELOAD, or open librooftrace.so instead",
        ));
    }
    Ok(())
}

/// For a program that asked for a recording. Without a trace or `rooftrace run`, nothing would tell it
/// at exit that there was none.
pub fn check_that_gpu_was_opened(summary: Summary) -> Result<Summary, Error> {
    if summary.trace().is_some() || status::is_under_run() {
        return Ok(summary);
    }
    Err(Error::with_fix(
        ErrorKind::NothingRecorded,
        "no dispatch was recorded: this process has no trace, as it opened no GPU or profiling could not start",
        "launch kernels before the recording ends, and see `rooftrace doctor -- PROGRAM`",
    ))
}

/// Whether the wrappers of HIP's calls may be the only way to see them. The hip back end is blind
/// while another profiler has its callback.
pub fn needs_hip_wrappers() -> bool {
    hip::get().is_some() || !HAS_HIP_TABLE.load(SeqCst) && client::get().is_some()
}

/// `list` with `library` added, in the quoting of `HSA_TOOLS_LIB`.
pub fn with_hsa_tool(list: Option<OsString>, library: &Path) -> OsString {
    let mut list = list.unwrap_or_default().into_vec();
    let name = b"librooftrace_preload";
    if !list.windows(name.len()).any(|part| part == name) {
        list.extend((!list.is_empty()).then_some(b' '));
        for &byte in library.as_os_str().as_bytes() {
            list.extend(b" \"\\".contains(&byte).then_some(b'\\'));
            list.push(byte);
        }
    }
    OsString::from_vec(list)
}

pub(super) fn add_to_hsa_tools(library: &Path) {
    environment::set(
        HSA_TOOLS,
        with_hsa_tool(std::env::var_os(HSA_TOOLS), library),
    );
}

fn is_forwarding_only() -> bool {
    std::env::var_os(FORWARD_ONLY).is_some() && os::global_symbol(SYMBOL).is_null()
}

/// Turns the hooks off for good, in a process that `rooftrace attach` has brought the library into.
pub fn never_initialise() {
    IS_GUEST.store(true, SeqCst);
}

/// Runs as the library loads, or from a hook that another constructor calls even earlier.
/// It starts no thread and writes no file.
pub fn initialise() {
    if is_this_copy() || IS_GUEST.load(SeqCst) || is_forwarding_only() {
        return;
    }
    SETTINGS.get_or_init(|| {
        status::file();
        let on_error = std::env::var("ROOFTRACE_ON_ERROR").unwrap_or_default();
        current::stop_process_on_error(on_error.trim() != "continue");
        if let Some(library) = rooftrace_loader::path_of(initialise as *const c_void) {
            add_to_hsa_tools(&library);
        }
        state::clear(state::UNRESOLVED | state::FORWARDING);
        let mut settings = Settings::resolve(&Options::new())?;
        let run_id = settings.run_id.get_or_insert_with(identity::new_run_id);
        if !identity::is_interactive_shell() {
            // Children write beside their parent, as one run, wherever they work.
            environment::set("ROOFTRACE_RUN_ID", run_id);
            environment::set("ROOFTRACE_OUTPUT", &settings.output);
        }
        THREAD_QUEUES.set_queue_kib(settings.queue_kib);
        settings.ops.enable();
        if settings.ops.contains(Hook::Torch) && status::file().is_none() {
            say("warning: ROOFTRACE_OPS names torch, which only `rooftrace run` can turn on");
        }
        state::set(
            state::TRACKING
                | if settings.starts_paused() {
                    state::PAUSED
                } else {
                    0
                },
        );
        current::record_at_gpu_open(Some(settings.clone()));
        Ok(settings)
    });
}

fn settings() -> Result<&'static Settings, Error> {
    let settings = SETTINGS.get().ok_or_else(Error::not_recording)?;
    settings.as_ref().map_err(Error::clone)
}

fn open_sdk(runtime: Option<&Path>) -> Result<&'static Sdk, Error> {
    client::open(settings()?, runtime, &ThisProcess)
}

/// `doctor` only asks which ROCm the program uses.
fn end_if_examined(runtime: Option<&Path>) {
    if let Some(file) = std::env::var_os("ROOFTRACE_EXAMINE") {
        // Without rocprofiler-register only HSA announces itself, even in a program that uses HIP.
        let hip = Library::mapped("libamdhip64");
        let runtime = hip.as_ref().map(Library::path).or(runtime);
        let runtime = runtime.unwrap_or("".as_ref()).as_os_str();
        os::exit_at_once(std::fs::write(file, runtime.as_bytes()).is_err().into());
    }
}

fn begin(runtime: Option<&Path>) {
    end_if_examined(runtime);
    if !status::is_under_run() {
        for warning in Settings::unknown_variables() {
            say(&format!("warning: {warning}"));
        }
    }
    super::graph_sight::note_wrappers();
    let connect_sdk = |sdk| client::connect(sdk).map(drop);
    let connect = |settings| selection::connect(settings, || open_sdk(runtime), connect_sdk);
    if let Err(error) = settings().and_then(connect) {
        state::clear(state::TRACKING);
        current::record_at_gpu_open(None);
        ThisProcess.failed(&error);
    }
}

/// Takes the table of `runtime`. Returns whether the SDK has it, or will.
pub fn register_api_table(table: ApiTable, runtime: Option<&Path>) -> bool {
    initialise();
    let name = table.name.clone();
    let name = name.to_bytes();
    if !is_this_copy() {
        let sdk = Library::mapped(rocm::SDK).and_then(|_| Sdk::open(None, None).ok());
        // With rocprofiler-register, the SDK has the table, and `HSA_TOOLS_LIB` is not read.
        return name == b"hsa"
            && sdk.is_some_and(|sdk| sdk.is_initialised() && table.pass_to(&sdk));
    }
    versions::announced(name, table.version);
    // This one comes from constructors, before another client of the SDK could be loaded.
    if name == b"hip_compiler" {
        return false;
    }
    if matches!(name, b"hip" | b"hsa") {
        BEGIN.call_once(|| begin(runtime));
    }
    // Another client keeps its tables even if rooftrace has failed.
    let Some(sdk) = client::sdk().filter(|sdk| sdk.is_initialised()) else {
        WAITING.get().lock().push(table);
        return false;
    };
    let waiting = std::mem::take(&mut *WAITING.get().lock());
    waiting.into_iter().for_each(|table| _ = table.pass_to(sdk));
    if name == b"hip" && client::get().is_some() && !has_hsa_table() {
        client::prepare_hip(sdk);
    }
    if name == b"hsa" && client::get().is_some() && !HAS_HIP_TABLE.load(SeqCst) {
        hip::call_times::begin();
    }
    HAS_HIP_TABLE.fetch_or(name == b"hip", SeqCst);
    HAS_HSA_TABLE.fetch_or(name == b"hsa", SeqCst);
    table.pass_to(sdk)
}

/// A runtime may give its table both to rocprofiler-register and to `HSA_TOOLS_LIB`.
pub fn has_hsa_table() -> bool {
    HAS_HSA_TABLE.load(SeqCst)
}

/// The preload library's `rocprofiler_configure`, for when another profiler starts the SDK.
///
/// # Safety
/// The arguments must be the SDK's.
pub unsafe fn configure(
    version: u32,
    version_text: *const c_char,
    priority: u32,
    client: *mut rocprofiler_client_id_t,
) -> *mut rocprofiler_tool_configure_result_t {
    initialise();
    // A failure is reported when a GPU is first used.
    let uses_hip = || hip::get().is_some() || settings().is_ok_and(|it| it.backend == Backend::Hip);
    if !is_this_copy() || open_sdk(None).is_err() || uses_hip() {
        return std::ptr::null_mut();
    }
    // SAFETY: the caller vouches for the arguments.
    unsafe { client::configure(version, version_text, priority, client) }
}

/// A runtime that finds no GPU announces no call to the hip back end. Without rocprofiler-register,
/// it never even calls this library.
pub fn explain_silence_at_exit() {
    if !is_this_copy() || current::is_gpu_open() {
        return;
    }
    let runtime = || Library::mapped("libhsa-runtime64");
    let lacks_register = |runtime: Library| rocm::links_register(runtime.path()) == Some(false);
    let cause = match hip::get() {
        Some(hip) => Some(hip.why_gpus_are_hidden().unwrap_or_else(rocm::why_no_gpu)),
        None if BEGIN.is_completed() || !runtime().is_some_and(lacks_register) => None,
        None => rocm::gpu_obstacles().first().map(ToString::to_string),
    };
    match cause {
        Some(cause) if status::is_under_run() => status::send(&Status::NoGpu(cause)),
        Some(cause) => say(&format!("nothing was recorded: {cause}")),
        None => {}
    }
}
