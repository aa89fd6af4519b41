//! The names and register counts of loaded kernels.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::Arc;

use foldhash::HashMap;
use rocprofiler_sdk_sys::*;

use super::Sdk;
use crate::os::{c_bytes, lock};
use crate::{Error, guarded, process, text};

/// Records come after their kernel's unloading, so this many unloaded kernels are remembered.
const MAX_UNLOADED: usize = 4096;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// Mangled, without `.kd`.
    pub name: Arc<[u8]>,
    pub vgprs: u32,
    pub accum_vgprs: u32,
    pub sgprs: u32,
}

#[derive(Default)]
pub struct Symbols {
    by_id: HashMap<u64, Symbol>,
    unloaded: VecDeque<u64>,
    /// The most that were ever loaded together.
    loaded_peak: usize,
}

pub fn get(kernel_id: u64) -> Option<Symbol> {
    lock(&process::shared().symbols)
        .by_id
        .get(&kernel_id)
        .cloned()
}

pub(super) fn subscribe(sdk: &Sdk, context: rocprofiler_context_id_t) -> Result<(), Error> {
    let operation = ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER as i32;
    sdk.subscribe(
        context,
        ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT,
        &[operation],
        on_symbol,
    )
}

unsafe extern "C" fn on_symbol(
    record: rocprofiler_callback_tracing_record_t,
    _: *mut rocprofiler_user_data_t,
    _: *mut c_void,
) {
    type Data = rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t;
    // SAFETY: this callback is subscribed to that operation alone.
    let data = unsafe { &*record.payload.cast::<Data>() };
    guarded(|| {
        let symbols = &mut *lock(&process::shared().symbols);
        if record.phase == ROCPROFILER_CALLBACK_PHASE_LOAD {
            // SAFETY: the name lives until the callback returns.
            let name = text::without_descriptor_suffix(unsafe { c_bytes(data.kernel_name) });
            let symbol = Symbol {
                name: name.into(),
                vgprs: data.arch_vgpr_count,
                accum_vgprs: data.accum_vgpr_count,
                sgprs: data.sgpr_count,
            };
            symbols.by_id.insert(data.kernel_id, symbol);
        } else {
            symbols.unloaded.push_back(data.kernel_id);
            // At exit all are unloaded at once, and the last records are still to come.
            if symbols.unloaded.len() > MAX_UNLOADED + symbols.loaded_peak
                && let Some(oldest) = symbols.unloaded.pop_front()
            {
                symbols.by_id.remove(&oldest);
            }
        }
        let loaded = symbols.by_id.len().saturating_sub(symbols.unloaded.len());
        symbols.loaded_peak = symbols.loaded_peak.max(loaded);
    });
}
