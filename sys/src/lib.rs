//! Bindings to AMD's rocprofiler-sdk 1.x, resolved at run time.
//!
//! Types and constants have the SDK's own names. Functions are reached only through an [`Api`],
//! so nothing that uses this crate links to ROCm.
//!
//! The committed bindings come from `include/sdk.h`. After changing it, run
//! `SDK_SYS_REGENERATE=1 cargo build -p rocprofiler-sdk-sys --features bindgen`. Without that
//! variable, the feature generates them from the real headers under `ROCM_PATH`.

mod api;

pub use api::{Api, CountingApi, MissingSymbol, SetApiTable};
pub use types::*;

#[allow(nonstandard_style, unsafe_op_in_unsafe_fn, unnecessary_transmutes)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod types {
    include!(concat!(env!("SDK_BINDINGS"), "/types.rs"));
}

/// Never called: the compiler holds the signatures in [`Api`] against these.
#[allow(dead_code)]
mod functions {
    use crate::types::*;
    include!(concat!(env!("SDK_BINDINGS"), "/functions.rs"));
}

/// The category and kind lie in an anonymous union.
impl rocprofiler_record_header_t {
    #[inline]
    pub fn new(category: u32, kind: u32, payload: *mut std::ffi::c_void) -> Self {
        let mut header = Self {
            payload,
            ..Self::default()
        };
        header.__bindgen_anon_1.__bindgen_anon_1.category = category;
        header.__bindgen_anon_1.__bindgen_anon_1.kind = kind;
        header
    }

    #[inline]
    pub fn category(&self) -> u32 {
        // SAFETY: both members of the union are plain integers that fill it.
        unsafe { self.__bindgen_anon_1.__bindgen_anon_1.category }
    }

    #[inline]
    pub fn kind(&self) -> u32 {
        // SAFETY: as in `category`.
        unsafe { self.__bindgen_anon_1.__bindgen_anon_1.kind }
    }
}

impl rocprofiler_user_data_t {
    /// The union as an integer.
    #[inline]
    pub fn get(self) -> u64 {
        // SAFETY: both members fill the union, and any bits are a valid integer.
        unsafe { self.value }
    }
}
