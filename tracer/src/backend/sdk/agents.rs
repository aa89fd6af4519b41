//! The GPUs that the SDK lists.

use std::ffi::c_void;
use std::sync::OnceLock;

use rocprofiler_sdk_sys::*;
use rooftrace_format::Gpu;

use super::library::Sdk;
use crate::error::Error;
use crate::system::hwmon;
use crate::system::os::c_bytes;

/// The SDK refuses a size above its own, and every 1.x has this much.
const AGENT_BYTES: usize = 296;

pub struct Agent {
    pub id: rocprofiler_agent_id_t,
    /// Its place among all agents, CPUs included.
    pub logical_node: u32,
    /// No variable hides it from the HSA runtime, which a program may use without HIP.
    pub is_visible_to_hsa: bool,
    pub is_visible_to_hip: bool,
    pub gpu: Gpu,
}

/// The SDK reads them once, as it starts.
static AGENTS: OnceLock<Vec<Agent>> = OnceLock::new();

/// A GPU's number in the trace.
#[inline]
pub fn gpu_index(agent: rocprofiler_agent_id_t) -> Option<usize> {
    (AGENTS.get()?.iter()).position(|known| known.id.handle == agent.handle)
}

pub fn list(sdk: &Sdk) -> Result<&'static [Agent], Error> {
    let mut agents: Vec<Agent> = Vec::new();
    // SAFETY: `collect` runs before the call returns, and gets the vector that it expects.
    let status = unsafe {
        (sdk.api.query_available_agents)(
            ROCPROFILER_AGENT_INFO_VERSION_0,
            Some(collect),
            AGENT_BYTES,
            (&raw mut agents).cast(),
        )
    };
    sdk.check("list the GPUs", status)?;
    Ok(AGENTS.get_or_init(|| agents))
}

unsafe extern "C" fn collect(
    _: rocprofiler_agent_version_t,
    listed: *mut *const c_void,
    count: usize,
    agents: *mut c_void,
) -> rocprofiler_status_t {
    // SAFETY: `list` passed this vector.
    let agents = unsafe { &mut *agents.cast::<Vec<Agent>>() };
    for index in 0..count {
        let mut agent = rocprofiler_agent_v0_t::default();
        // SAFETY: the SDK lists `count` agents of at least this size, with valid pointers.
        unsafe {
            std::ptr::copy_nonoverlapping(
                (*listed.add(index)).cast::<u8>(),
                (&raw mut agent).cast(),
                AGENT_BYTES,
            );
            if agent.type_ == ROCPROFILER_AGENT_TYPE_GPU {
                agents.push(describe(&agent, agents.len() as u32));
            }
        }
    }
    ROCPROFILER_STATUS_SUCCESS
}

/// # Safety
/// The agent's pointers must be null or valid.
unsafe fn describe(agent: &rocprofiler_agent_v0_t, ordinal: u32) -> Agent {
    // SAFETY: the caller vouches for the pointers.
    let (arch, product, bank) = unsafe {
        let bank = agent
            .mem_banks
            .as_ref()
            .filter(|_| agent.mem_banks_count > 0);
        (c_bytes(agent.name), c_bytes(agent.product_name), bank)
    };
    let performance_level = std::fs::read_to_string(format!(
        "/sys/class/drm/renderD{}/device/power_dpm_force_performance_level",
        agent.drm_render_minor
    ));
    Agent {
        id: agent.id,
        logical_node: agent.logical_node_id as u32,
        is_visible_to_hsa: agent.runtime_visibility.hsa() != 0,
        is_visible_to_hip: agent.runtime_visibility.hip() != 0,
        gpu: Gpu {
            ordinal,
            node: agent.node_id,
            arch: String::from_utf8_lossy(arch).into(),
            product: String::from_utf8_lossy(product).into(),
            pci_device_id: agent.device_id.into(),
            compute_units: agent.cu_count,
            xcc_count: agent.num_xcc,
            clock_mhz: agent.max_engine_clk_fcompute,
            memory_bus_bits: bank.map_or(0, |bank| bank.width),
            memory_clock_mhz: bank.map_or(0, |bank| bank.mem_clk_max),
            performance_level: performance_level.unwrap_or_default().trim().into(),
            pci_address: hwmon::pci_address(agent.domain, agent.location_id),
        },
    }
}
