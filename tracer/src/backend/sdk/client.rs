//! Registers with the SDK, which takes a client once in the life of a process.

use std::ffi::{c_char, c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rocprofiler_sdk_sys::*;
use rooftrace_format::{Gpu, Process};
use rooftrace_loader::rocm;
use rooftrace_roofline::releases::Versions;

use super::agents::{self, Agent};
use super::counting::Counting;
use super::library::Sdk;
use super::{api_calls, batches, code_objects, launches, queues, records, timed_calls, variables};
use crate::backend::hip::call_times;
use crate::backend::interface::{Backend, Call, Lifecycle};
use crate::error::{Error, ErrorKind};
use crate::options::Settings;
use crate::system::message::guarded;
use crate::system::os;
use crate::warnings;

/// The SDK allocates 34 times this.
const BUFFER_BYTES: usize = 256 << 10;

/// What `initialise` needs, which the SDK also calls when another profiler starts it.
struct Request {
    sdk: Sdk,
    settings: Settings,
    lifecycle: &'static dyn Lifecycle,
}

static REQUEST: OnceLock<Request> = OnceLock::new();
static CLIENT: OnceLock<Result<Client, Error>> = OnceLock::new();

pub struct Client {
    pub sdk: &'static Sdk,
    pub agents: &'static [Agent],
    lifecycle: &'static dyn Lifecycle,
    /// What costs the SDK memory for each launch, so that a pause stops it.
    tracing: rocprofiler_context_id_t,
    buffer: rocprofiler_buffer_id_t,
    counting: Option<&'static Counting>,
}

#[inline]
pub fn get() -> Option<&'static Client> {
    CLIENT.get()?.as_ref().ok()
}

/// The SDK, even if it has refused this client.
pub fn sdk() -> Option<&'static Sdk> {
    REQUEST.get().map(|request| &request.sdk)
}

/// Opens the SDK. The settings of the first call that succeeds hold for good.
pub fn open(
    settings: &Settings,
    runtime: Option<&Path>,
    lifecycle: &'static dyn Lifecycle,
) -> Result<&'static Sdk, Error> {
    if let Some(sdk) = sdk() {
        return Ok(sdk);
    }
    let sdk = variables::while_loading(|| Sdk::open(settings.sdk.as_deref(), runtime))?;
    for file in sdk.library.passed_over() {
        warnings::add(format!("passed over {file}"));
    }
    if std::env::var_os("AMD_DIRECT_DISPATCH").is_some_and(|value| value == "0") {
        warnings::add(
            "AMD_DIRECT_DISPATCH=0 makes HIP launch from its own threads, so kernels get no op: unset it",
        );
    }
    if settings.counters {
        rocm::prepare_counting(&sdk.library)
            .map_err(|error| Error::new(ErrorKind::Counters, error.to_string()))?;
    }
    let settings = settings.clone();
    Ok(&REQUEST
        .get_or_init(|| Request {
            sdk,
            settings,
            lifecycle,
        })
        .sdk)
}

/// Must come before HIP starts.
pub fn prepare_hip(sdk: &Sdk) {
    batches::split_if_unsafe(&sdk.versions());
}

/// Makes the SDK initialise its clients, unless it has.
pub fn connect(sdk: &Sdk) -> Result<&'static Client, Error> {
    if CLIENT.get().is_none() && !sdk.is_initialised() {
        // SAFETY: `configure` has the type that the SDK expects.
        let status =
            variables::while_configuring(|| unsafe { (sdk.api.force_configure)(Some(configure)) });
        if status != ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED {
            sdk.check("be configured", status)?;
        }
    }
    match CLIENT.get() {
        Some(client) => client.as_ref().map_err(Error::clone),
        None => Err(why_too_late()),
    }
}

fn why_too_late() -> Error {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let names = [variables::FORCE_LOAD, variables::REGISTER_LIBRARY];
    // Another profiler in this process sets these too, but then it can be seen.
    let has_other_client =
        is_set("ROCP_TOOL_LIBRARIES") || !os::global_symbol(c"rocprofiler_configure").is_null();
    let (cause, fix) = match names.into_iter().any(is_set) && !has_other_client {
        true => (
            format!(
                "another profiler started rocprofiler-sdk first, here or through an inherited {} or {}",
                names[0], names[1]
            ),
            "start the program without those variables and rooftrace before any other profiler, \
             or use `rooftrace run`, which shares the SDK",
        ),
        false => (
            "another profiler started rocprofiler-sdk first".into(),
            "start rooftrace before it, or use `rooftrace run`, which shares the SDK",
        ),
    };
    let cause = format!("{cause}, and the SDK takes no later client");
    Error::with_fix(ErrorKind::TooLate, cause, fix)
}

/// The SDK may find this both as the forced function and as a symbol; only the first call counts.
///
/// # Safety
/// `client` must be null or valid for writes.
pub unsafe extern "C" fn configure(
    _version: u32,
    _version_text: *const c_char,
    _priority: u32,
    client: *mut rocprofiler_client_id_t,
) -> *mut rocprofiler_tool_configure_result_t {
    static IS_CONFIGURED: AtomicBool = AtomicBool::new(false);
    if REQUEST.get().is_none() || IS_CONFIGURED.swap(true, SeqCst) {
        return null_mut();
    }
    // SAFETY: the caller vouches for the pointer.
    if let Some(client) = unsafe { client.as_mut() } {
        client.name = c"rooftrace".as_ptr();
    }
    Box::into_raw(Box::new(rocprofiler_tool_configure_result_t {
        size: size_of::<rocprofiler_tool_configure_result_t>(),
        initialize: Some(initialise),
        finalize: Some(finalise),
        tool_data: null_mut(),
    }))
}

extern "C" fn initialise(_: rocprofiler_client_finalize_t, _: *mut c_void) -> c_int {
    guarded(|| {
        if let Some(request) = REQUEST.get() {
            CLIENT.get_or_init(|| Client::create(request));
        }
    });
    0
}

extern "C" fn finalise(_: *mut c_void) {
    guarded(|| REQUEST.get().map(|request| request.lifecycle.exiting()));
}

unsafe extern "C" fn on_hsa_table(
    _: rocprofiler_intercept_table_t,
    _version: u64,
    _instance: u64,
    tables: *mut *mut c_void,
    count: u64,
    _: *mut c_void,
) {
    guarded(|| {
        variables::hsa_has_started();
        let Some(client) = get().filter(|_| count > 0) else {
            return;
        };
        batches::watch_if_unsafe(&client.sdk.versions());
        // SAFETY: the SDK passes HSA's live table.
        unsafe { queues::hook_queues(*tables) };
        if let Some(Err(error)) = client.counting.map(Counting::prepare) {
            client.lifecycle.failed(&error);
        }
        client.lifecycle.gpu_opened();
    });
}

impl Client {
    fn create(request: &'static Request) -> Result<Self, Error> {
        let (sdk, settings, lifecycle) = (&request.sdk, &request.settings, request.lifecycle);
        let agents = agents::list(sdk)?;
        if !agents.iter().any(|agent| agent.is_visible_to_hsa) {
            return Err(Error::new(ErrorKind::NoGpu, rocm::why_no_gpu()));
        }
        let counting = (settings.counters)
            .then(|| Counting::configure(sdk, agents, settings))
            .transpose()?;

        // Kernels load, and graphs are captured, during a pause too.
        let always = sdk.create_context()?;
        code_objects::subscribe(sdk, always)?;
        api_calls::subscribe_always(sdk, always, lifecycle)?;
        launches::subscribe_always(sdk, always, counting.is_some())?;

        let tracing = sdk.create_context()?;
        let buffer = create_buffer(sdk, tracing)?;
        launches::subscribe_while_tracing(sdk, tracing, counting.is_some())?;
        timed_calls::subscribe(sdk, tracing)?;

        let intercept = sdk.api.at_intercept_table_registration;
        let status = intercept.map_or(ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED, |intercept| {
            // SAFETY: the callback needs no data.
            unsafe {
                intercept(
                    Some(on_hsa_table),
                    ROCPROFILER_HSA_TABLE as c_int,
                    null_mut(),
                )
            }
        });
        sdk.check("announce the HSA runtime", status)?;
        sdk.start(always)?;
        Ok(Self {
            sdk,
            agents,
            lifecycle,
            tracing,
            buffer,
            counting,
        })
    }
}

impl Backend for Client {
    fn stuck_in(&self, call: Call, waited: Duration) -> Error {
        let function = match call {
            Call::Start => "rocprofiler_start_context",
            Call::Stop => "rocprofiler_stop_context",
            Call::Flush => "rocprofiler_flush_buffer",
        };
        let (version, seconds) = (&self.sdk.version, waited.as_secs());
        let fix = match std::env::var_os(variables::INTERPOSITION) {
            Some(value) if value != "0" => "unset ROCPROFILER_QUEUE_INTERPOSITION",
            _ if self.counting.is_some() => "record without counters",
            _ => "record with `--backend hip`",
        };
        let cause =
            format!("rocprofiler-sdk {version} has not returned from {function} for {seconds} s");
        Error::with_fix(ErrorKind::Sdk, cause, fix)
    }

    fn describe(&self, process: &mut Process) {
        let Versions { sdk, hip, hsa } = self.sdk.versions();
        [
            process.sdk_version,
            process.hip_version,
            process.hsa_version,
        ] = [sdk, hip, hsa].map(|version| version.map_or(String::new(), |it| it.to_string()));
        process.backend = "sdk".into();
        process.simulated = self.sdk.is_simulated;
    }

    fn gpus(&self) -> Vec<Gpu> {
        self.agents.iter().map(|agent| agent.gpu.clone()).collect()
    }

    fn start_tracing(&self) -> Result<(), Error> {
        self.sdk.start(self.tracing)?;
        self.counting.into_iter().for_each(Counting::resume);
        Ok(())
    }

    fn stop_tracing(&self) {
        self.counting.into_iter().for_each(Counting::pause);
        self.sdk.stop(self.tracing);
    }

    fn flush(&self) {
        // SAFETY: the SDK checks the handle, and its own callback thread never calls this.
        unsafe { (self.sdk.api.flush_buffer)(self.buffer) };
    }

    fn is_counting(&self) -> bool {
        self.counting.is_some()
    }

    fn awaited_samples(&self) -> u64 {
        self.counting.map_or(0, Counting::awaited_samples)
    }

    fn watch(&self) {
        self.counting.into_iter().for_each(Counting::report_stall);
        call_times::resume_if_interrupted();
    }

    fn why_gpus_are_hidden(&self) -> Option<String> {
        if self.agents.iter().any(|agent| agent.is_visible_to_hip) {
            return None;
        }
        Some(rocm::variable_hiding_gpus_from_hip()?.to_string())
    }
}

fn create_buffer(
    sdk: &Sdk,
    context: rocprofiler_context_id_t,
) -> Result<rocprofiler_buffer_id_t, Error> {
    let mut buffer = rocprofiler_buffer_id_t::default();
    // SAFETY: the callback needs no data, and `buffer` is valid for the write.
    sdk.check("create a buffer", unsafe {
        (sdk.api.create_buffer)(
            context,
            BUFFER_BYTES,
            BUFFER_BYTES / 2,
            // The other policy loses records without counting them.
            ROCPROFILER_BUFFER_POLICY_LOSSLESS,
            Some(records::on_records),
            null_mut(),
            &mut buffer,
        )
    })?;
    for kind in [
        ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH,
        ROCPROFILER_BUFFER_TRACING_MEMORY_COPY,
    ] {
        // SAFETY: an empty list stands for every operation.
        sdk.check("trace dispatches and copies", unsafe {
            (sdk.api.configure_buffer_tracing_service)(context, kind, null_mut(), 0, buffer)
        })?;
    }
    // On the shared thread, a slow client would hold up our records.
    if let (Some(create), Some(assign)) = (
        sdk.api.create_callback_thread,
        sdk.api.assign_callback_thread,
    ) {
        let mut thread = rocprofiler_callback_thread_t::default();
        // SAFETY: `thread` is valid for the write, and the SDK checks both handles.
        unsafe {
            if create(&mut thread) == ROCPROFILER_STATUS_SUCCESS {
                assign(buffer, thread);
            }
        }
    }
    Ok(buffer)
}
