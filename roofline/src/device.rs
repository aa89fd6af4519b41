//! A GPU as its driver describes it.

/// What the peaks of a GPU, or of one partition of it, follow from. A zero is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Device {
    /// Such as `gfx942`.
    pub arch: String,
    /// Such as `AMD Instinct MI300X`.
    pub product: String,
    pub pci_device_id: u32,
    /// Over all of its dies.
    pub compute_units: u32,
    pub xcc_count: u32,
    pub clock_mhz: u32,
    pub memory_bus_bits: u32,
    pub memory_clock_mhz: u32,
}
