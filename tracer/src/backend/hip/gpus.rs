//! The GPUs, as the application's HSA runtime describes them.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use rooftrace_format::Gpu;
use rooftrace_loader::Library;

use crate::system::hwmon;
use crate::system::os::function;

type GetInfo = unsafe extern "C" fn(u64, u32, *mut c_void) -> u32;
type Iterate =
    unsafe extern "C" fn(unsafe extern "C" fn(u64, *mut c_void) -> u32, *mut c_void) -> u32;

const NAME: u32 = 0;
const DEVICE_TYPE: u32 = 17;
const PCI_DEVICE_ID: u32 = 0xA000;
const COMPUTE_UNITS: u32 = 0xA002;
const CLOCK_MHZ: u32 = 0xA003;
const DRIVER_NODE: u32 = 0xA004;
const PCI_LOCATION: u32 = 0xA006;
const MEMORY_BUS_BITS: u32 = 0xA007;
const MEMORY_CLOCK_MHZ: u32 = 0xA008;
const PRODUCT: u32 = 0xA009;
const PCI_DOMAIN: u32 = 0xA00F;
const XCC_COUNT: u32 = 0xA111;
const CPU: u32 = 0;
const GPU: u32 = 1;

static GPUS: OnceLock<Vec<Gpu>> = OnceLock::new();

/// `None` until the runtime has started.
pub fn list() -> Option<&'static [Gpu]> {
    match GPUS.get() {
        Some(gpus) => Some(gpus),
        None => ask_runtime().map(|gpus| &**GPUS.get_or_init(|| gpus)),
    }
}

/// For a record, which shows that there is a GPU even if HSA cannot be asked.
pub fn list_or_unknown() -> &'static [Gpu] {
    list().unwrap_or_else(|| GPUS.get_or_init(|| vec![Gpu::default()]))
}

fn ask_runtime() -> Option<Vec<Gpu>> {
    unsafe extern "C" fn collect(agent: u64, agents: *mut c_void) -> u32 {
        // SAFETY: it is the vector below.
        unsafe { (*agents.cast::<Vec<u64>>()).push(agent) };
        0
    }
    let hsa = Library::mapped("libhsa-runtime64")?;
    let mut agents: Vec<u64> = Vec::new();
    // SAFETY: those are the functions' types, and before `hsa_init` they only return an error.
    let get_info: GetInfo = unsafe {
        let iterate: Iterate = function(&hsa, c"hsa_iterate_agents")?;
        iterate(collect, (&raw mut agents).cast());
        function(&hsa, c"hsa_agent_get_info")?
    };
    let read = |agent, attribute| {
        let mut value = [0u8; 256];
        // SAFETY: none of these attributes takes more than 64 bytes. An unknown one leaves zeros.
        unsafe { get_info(agent, attribute, value.as_mut_ptr().cast()) };
        value
    };
    let number = |agent, attribute| u32::from_ne_bytes(read(agent, attribute).as_chunks().0[0]);
    let text = |agent, attribute| {
        let bytes = read(agent, attribute);
        CStr::from_bytes_until_nul(&bytes)
            .unwrap_or_default()
            .to_string_lossy()
            .trim()
            .to_owned()
    };
    let of_type = |wanted| {
        agents
            .iter()
            .copied()
            .filter(move |&agent| number(agent, DEVICE_TYPE) == wanted)
    };
    // The driver numbers the processors first, and keeps the numbers of hidden GPUs.
    let cpu_count = of_type(CPU).count() as u32;
    let describe = |agent| Gpu {
        ordinal: number(agent, DRIVER_NODE).saturating_sub(cpu_count),
        node: number(agent, DRIVER_NODE),
        arch: text(agent, NAME),
        product: text(agent, PRODUCT),
        pci_device_id: number(agent, PCI_DEVICE_ID),
        compute_units: number(agent, COMPUTE_UNITS),
        xcc_count: number(agent, XCC_COUNT),
        clock_mhz: number(agent, CLOCK_MHZ),
        memory_bus_bits: number(agent, MEMORY_BUS_BITS),
        memory_clock_mhz: number(agent, MEMORY_CLOCK_MHZ),
        pci_address: hwmon::pci_address(number(agent, PCI_DOMAIN), number(agent, PCI_LOCATION)),
        ..Gpu::default()
    };
    Some(of_type(GPU).map(describe).collect::<Vec<_>>()).filter(|gpus| !gpus.is_empty())
}
