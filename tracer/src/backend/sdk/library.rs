//! The opened SDK, and safe forms of its plain calls.

use std::ffi::c_void;
use std::path::Path;

use rocprofiler_sdk_sys::*;
use rooftrace_loader::{Library, rocm};
use rooftrace_roofline::releases::{Version, Versions};

use crate::backend::versions;
use crate::error::{Error, ErrorKind};
use crate::system::os::c_bytes;

pub struct Sdk {
    pub api: Api,
    pub library: Library,
    pub version: Version,
    pub is_simulated: bool,
}

impl Sdk {
    /// `runtime` is the HIP or HSA library in use, if known.
    pub fn open(explicit: Option<&Path>, runtime: Option<&Path>) -> Result<Self, Error> {
        let library = rocm::open_sdk(explicit, runtime)
            .map_err(|error| Error::new(ErrorKind::NoSdk, error.to_string()))?;
        let unusable = |cause: String| {
            Error::with_fix(
                ErrorKind::NoSdk,
                format!("cannot use {}: {cause}", library.path().display()),
                "install rocprofiler-sdk 1.x (ROCm 7.0 or later), or name it in ROOFTRACE_SDK",
            )
        };
        // SAFETY: the library is never closed. Only `get_version`, which is the same in every
        // release, is called before the version is known.
        let api = unsafe { Api::resolve(|name| library.symbol(name)) }
            .map_err(|missing| unusable(missing.to_string()))?;
        let (mut major, mut minor, mut patch) = (0, 0, 0);
        // SAFETY: the three are valid for writes.
        unsafe { (api.get_version)(&mut major, &mut minor, &mut patch) };
        let version = Version(major, minor, patch);
        if major != 1 {
            return Err(unusable(format!("it is version {version}")));
        }
        Ok(Self {
            api,
            version,
            is_simulated: library.symbol(c"rooftrace_simulated").is_some(),
            library,
        })
    }

    /// With those of the runtimes, as far as they are known by now.
    pub fn versions(&self) -> Versions {
        versions::with_sdk(Some(self.version))
    }

    /// Turns a status into a result. `action` completes "could not".
    pub fn check(&self, action: &str, status: rocprofiler_status_t) -> Result<(), Error> {
        if status == ROCPROFILER_STATUS_SUCCESS {
            return Ok(());
        }
        // SAFETY: the SDK returns a static string or null.
        let meaning =
            String::from_utf8_lossy(unsafe { c_bytes((self.api.get_status_string)(status)) });
        Err(Error::with_fix(
            ErrorKind::Sdk,
            format!(
                "rocprofiler-sdk {} could not {action}: {meaning} (status {status})",
                self.version
            ),
            match status {
                ROCPROFILER_STATUS_ERROR_CONTEXT_CONFLICT
                | ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED => "run without other profilers",
                ROCPROFILER_STATUS_ERROR_EXCEEDS_HW_LIMIT
                | ROCPROFILER_STATUS_ERROR_METRIC_NOT_VALID_FOR_AGENT => {
                    "declare costs on ops for the figures that are missing"
                }
                _ => {
                    "take the SDK and the runtime from one ROCm release; `rooftrace doctor -- PROGRAM` shows both"
                }
            },
        ))
    }

    pub fn is_initialised(&self) -> bool {
        let mut stage = 0;
        // SAFETY: `stage` is valid for the write.
        unsafe { (self.api.is_initialized)(&mut stage) };
        stage != 0
    }

    /// Empty if this release has no such operation.
    pub fn operation_name(
        &self,
        kind: rocprofiler_callback_tracing_kind_t,
        operation: rocprofiler_tracing_operation_t,
    ) -> &'static [u8] {
        let mut name = std::ptr::null();
        // SAFETY: both places are valid for writes, and the name is a static string or null.
        unsafe {
            if let Some(query) = self.api.query_callback_tracing_kind_operation_name {
                query(kind, operation, &mut name, &mut 0);
            }
            c_bytes(name)
        }
    }

    pub fn create_context(&self) -> Result<rocprofiler_context_id_t, Error> {
        let mut context = rocprofiler_context_id_t::default();
        // SAFETY: `context` is valid for the write.
        let status = unsafe { (self.api.create_context)(&mut context) };
        self.check("create a context", status).map(|()| context)
    }

    pub fn start(&self, context: rocprofiler_context_id_t) -> Result<(), Error> {
        // SAFETY: the SDK checks the handle.
        self.check("start a context", unsafe {
            (self.api.start_context)(context)
        })
    }

    /// A context that has stopped already gives an error, which does not matter.
    pub fn stop(&self, context: rocprofiler_context_id_t) {
        // SAFETY: the SDK checks the handle.
        unsafe { (self.api.stop_context)(context) };
    }

    pub fn subscribe(
        &self,
        context: rocprofiler_context_id_t,
        kind: rocprofiler_callback_tracing_kind_t,
        operations: &[rocprofiler_tracing_operation_t],
        callback: unsafe extern "C" fn(
            rocprofiler_callback_tracing_record_t,
            *mut rocprofiler_user_data_t,
            *mut c_void,
        ),
    ) -> Result<(), Error> {
        // SAFETY: the SDK copies the array, and the callback needs no data.
        let status = unsafe {
            (self.api.configure_callback_tracing_service)(
                context,
                kind,
                operations.as_ptr(),
                operations.len(),
                Some(callback),
                std::ptr::null_mut(),
            )
        };
        self.check(&format!("trace callbacks of kind {kind}"), status)
    }
}
