//! The SDK's functions, looked up in a library that is already open.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;
use std::ptr::NonNull;

use crate::functions as declared;
use crate::types::*;

type Status = rocprofiler_status_t;
type Lookup<'a> = &'a dyn Fn(&CStr) -> Option<NonNull<c_void>>;

/// `rocprofiler_set_api_table`, which is exported but in no public header. It takes a library's
/// name, version and instance number, its tables and their count.
pub type SetApiTable =
    unsafe extern "C" fn(*const c_char, u64, u64, *mut *mut c_void, u64) -> c_int;

/// The library lacks a function that recording needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MissingSymbol(pub &'static str);

impl fmt::Display for MissingSymbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it does not export {}", self.0)
    }
}

impl std::error::Error for MissingSymbol {}

/// Looks up `rocprofiler_<name>`. The result has the type that the header declares, so the field
/// that receives it cannot differ from the header.
macro_rules! find {
    ($lookup:ident, $symbol:ident($($argument:tt)*)) => {{
        let mut found = symbol($lookup, concat!(stringify!($symbol), "\0"));
        // Only the closure's type is used, so the declaration never reaches the linker.
        same_type(&mut found, |_| declared::$symbol as unsafe extern "C" fn($($argument)*) -> _);
        found
    }};
}

fn same_type<F>(_: &mut Result<F, MissingSymbol>, _: impl FnOnce(()) -> F) {}

/// # Safety
/// `F` must be the function pointer type of the symbol `name`, which ends in a NUL.
unsafe fn symbol<F: Copy>(lookup: Lookup<'_>, name: &'static str) -> Result<F, MissingSymbol> {
    const { assert!(size_of::<F>() == size_of::<NonNull<c_void>>()) };
    let address = CStr::from_bytes_with_nul(name.as_bytes())
        .ok()
        .and_then(lookup);
    let address = address.ok_or(MissingSymbol(name.trim_end_matches('\0')))?;
    // SAFETY: the caller vouches for the type, and the sizes are equal.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}

/// The SDK's functions, named without `rocprofiler_`. Tracing works without the optional ones.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Api {
    pub get_version: unsafe extern "C" fn(*mut u32, *mut u32, *mut u32) -> Status,
    pub get_status_string: unsafe extern "C" fn(Status) -> *const c_char,
    pub is_initialized: unsafe extern "C" fn(*mut c_int) -> Status,
    pub force_configure: unsafe extern "C" fn(rocprofiler_configure_func_t) -> Status,
    pub query_available_agents: unsafe extern "C" fn(
        rocprofiler_agent_version_t,
        rocprofiler_query_available_agents_cb_t,
        usize,
        *mut c_void,
    ) -> Status,
    pub create_context: unsafe extern "C" fn(*mut rocprofiler_context_id_t) -> Status,
    pub start_context: unsafe extern "C" fn(rocprofiler_context_id_t) -> Status,
    pub stop_context: unsafe extern "C" fn(rocprofiler_context_id_t) -> Status,
    pub create_buffer: unsafe extern "C" fn(
        rocprofiler_context_id_t,
        usize,
        usize,
        rocprofiler_buffer_policy_t,
        rocprofiler_buffer_tracing_cb_t,
        *mut c_void,
        *mut rocprofiler_buffer_id_t,
    ) -> Status,
    pub flush_buffer: unsafe extern "C" fn(rocprofiler_buffer_id_t) -> Status,
    pub configure_buffer_tracing_service: unsafe extern "C" fn(
        rocprofiler_context_id_t,
        rocprofiler_buffer_tracing_kind_t,
        *const rocprofiler_tracing_operation_t,
        usize,
        rocprofiler_buffer_id_t,
    ) -> Status,
    pub configure_callback_tracing_service: unsafe extern "C" fn(
        rocprofiler_context_id_t,
        rocprofiler_callback_tracing_kind_t,
        *const rocprofiler_tracing_operation_t,
        usize,
        rocprofiler_callback_tracing_cb_t,
        *mut c_void,
    ) -> Status,
    pub configure_external_correlation_id_request_service: unsafe extern "C" fn(
        rocprofiler_context_id_t,
        *const rocprofiler_external_correlation_id_request_kind_t,
        usize,
        rocprofiler_external_correlation_id_request_cb_t,
        *mut c_void,
    ) -> Status,
    pub set_api_table: Option<SetApiTable>,
    pub at_intercept_table_registration: Option<
        unsafe extern "C" fn(rocprofiler_intercept_library_cb_t, c_int, *mut c_void) -> Status,
    >,
    pub create_callback_thread:
        Option<unsafe extern "C" fn(*mut rocprofiler_callback_thread_t) -> Status>,
    pub assign_callback_thread: Option<
        unsafe extern "C" fn(rocprofiler_buffer_id_t, rocprofiler_callback_thread_t) -> Status,
    >,
    pub query_callback_tracing_kind_operation_name: Option<
        unsafe extern "C" fn(
            rocprofiler_callback_tracing_kind_t,
            rocprofiler_tracing_operation_t,
            *mut *const c_char,
            *mut u64,
        ) -> Status,
    >,
    pub counting: Option<CountingApi>,
}

/// The functions for hardware counters.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CountingApi {
    pub configure_callback_dispatch_counting_service: unsafe extern "C" fn(
        rocprofiler_context_id_t,
        rocprofiler_dispatch_counting_service_cb_t,
        *mut c_void,
        rocprofiler_dispatch_counting_record_cb_t,
        *mut c_void,
    ) -> Status,
    pub iterate_agent_supported_counters: unsafe extern "C" fn(
        rocprofiler_agent_id_t,
        rocprofiler_available_counters_cb_t,
        *mut c_void,
    ) -> Status,
    pub query_counter_info: unsafe extern "C" fn(
        rocprofiler_counter_id_t,
        rocprofiler_counter_info_version_id_t,
        *mut c_void,
    ) -> Status,
    pub create_counter_config: unsafe extern "C" fn(
        rocprofiler_agent_id_t,
        *mut rocprofiler_counter_id_t,
        usize,
        *mut rocprofiler_counter_config_id_t,
    ) -> Status,
    pub query_record_counter_id: unsafe extern "C" fn(
        rocprofiler_counter_instance_id_t,
        *mut rocprofiler_counter_id_t,
    ) -> Status,
}

impl Api {
    /// # Safety
    /// `lookup` must give the symbols of a rocprofiler-sdk 1.x that stays loaded for as long as
    /// the result is used.
    pub unsafe fn resolve(
        lookup: impl Fn(&CStr) -> Option<NonNull<c_void>>,
    ) -> Result<Self, MissingSymbol> {
        let lookup: Lookup<'_> = &lookup;
        // SAFETY: `find!` takes each type from the SDK's header; the caller vouches for the rest.
        unsafe {
            Ok(Self {
                get_version: find!(lookup, rocprofiler_get_version(_, _, _))?,
                get_status_string: find!(lookup, rocprofiler_get_status_string(_))?,
                is_initialized: find!(lookup, rocprofiler_is_initialized(_))?,
                force_configure: find!(lookup, rocprofiler_force_configure(_))?,
                query_available_agents: find!(
                    lookup,
                    rocprofiler_query_available_agents(_, _, _, _)
                )?,
                create_context: find!(lookup, rocprofiler_create_context(_))?,
                start_context: find!(lookup, rocprofiler_start_context(_))?,
                stop_context: find!(lookup, rocprofiler_stop_context(_))?,
                create_buffer: find!(lookup, rocprofiler_create_buffer(_, _, _, _, _, _, _))?,
                flush_buffer: find!(lookup, rocprofiler_flush_buffer(_))?,
                configure_buffer_tracing_service: find!(
                    lookup,
                    rocprofiler_configure_buffer_tracing_service(_, _, _, _, _)
                )?,
                configure_callback_tracing_service: find!(
                    lookup,
                    rocprofiler_configure_callback_tracing_service(_, _, _, _, _, _)
                )?,
                configure_external_correlation_id_request_service: find!(
                    lookup,
                    rocprofiler_configure_external_correlation_id_request_service(_, _, _, _, _)
                )?,
                set_api_table: symbol(lookup, "rocprofiler_set_api_table\0").ok(),
                at_intercept_table_registration: find!(
                    lookup,
                    rocprofiler_at_intercept_table_registration(_, _, _)
                )
                .ok(),
                create_callback_thread: find!(lookup, rocprofiler_create_callback_thread(_)).ok(),
                assign_callback_thread: find!(lookup, rocprofiler_assign_callback_thread(_, _))
                    .ok(),
                query_callback_tracing_kind_operation_name: find!(
                    lookup,
                    rocprofiler_query_callback_tracing_kind_operation_name(_, _, _, _)
                )
                .ok(),
                counting: CountingApi::resolve(lookup).ok(),
            })
        }
    }
}

impl CountingApi {
    /// # Safety
    /// As for [`Api::resolve`].
    unsafe fn resolve(lookup: Lookup<'_>) -> Result<Self, MissingSymbol> {
        // SAFETY: `find!` takes each type from the SDK's header; the caller vouches for the rest.
        unsafe {
            Ok(Self {
                configure_callback_dispatch_counting_service: find!(
                    lookup,
                    rocprofiler_configure_callback_dispatch_counting_service(_, _, _, _, _)
                )?,
                iterate_agent_supported_counters: find!(
                    lookup,
                    rocprofiler_iterate_agent_supported_counters(_, _, _)
                )?,
                query_counter_info: find!(lookup, rocprofiler_query_counter_info(_, _, _))?,
                create_counter_config: find!(
                    lookup,
                    rocprofiler_create_counter_config(_, _, _, _)
                )?,
                query_record_counter_id: find!(lookup, rocprofiler_query_record_counter_id(_, _))?,
            })
        }
    }
}
