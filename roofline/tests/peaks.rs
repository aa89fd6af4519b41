//! Vendor peaks against the data sheets, from what drivers and recordings really report.

use rooftrace_roofline::Precision::{Bf16, F16, F32, F64, Fp8};
use rooftrace_roofline::{Ceilings, Device, Level, Precision, Unit};

fn device(arch: &str, pci_device_id: u32, cus: u32, mhz: u32, memory: (u32, u32)) -> Device {
    Device {
        arch: arch.into(),
        pci_device_id,
        compute_units: cus,
        clock_mhz: mhz,
        memory_bus_bits: memory.0,
        memory_clock_mhz: memory.1,
        ..Device::default()
    }
}

fn tflops(device: &Device, unit: Unit, precision: Precision) -> Option<f64> {
    let rate = Ceilings::vendor(device)?.flops_per_s(unit, precision)?;
    Some((rate / 1e11).round() / 10.0)
}

fn gb_per_s(device: &Device) -> Option<f64> {
    Some((Ceilings::vendor(device)?.bytes_per_s(Level::Memory)? / 1e9).round())
}

#[test]
fn peaks_match_the_data_sheets() {
    let mi300x = device("gfx942:sramecc+:xnack-", 0x74a1, 304, 2100, (8192, 1300));
    assert_eq!(tflops(&mi300x, Unit::Vector, F64), Some(81.7));
    assert_eq!(tflops(&mi300x, Unit::Matrix, Bf16), Some(1307.4));
    assert_eq!(tflops(&mi300x, Unit::Matrix, Fp8), Some(2614.9));
    assert_eq!(gb_per_s(&mi300x), Some(5325.0));

    let mi355x = device("gfx950", 0x75a3, 256, 2400, (8192, 2000));
    assert_eq!(tflops(&mi355x, Unit::Matrix, F16), Some(2516.6));
    assert_eq!(gb_per_s(&mi355x), Some(8192.0));

    let mi250x_die = device("gfx90a", 0x740c, 110, 1700, (4096, 1600));
    assert_eq!(tflops(&mi250x_die, Unit::Matrix, F16), Some(191.5));
    assert_eq!(tflops(&mi250x_die, Unit::Matrix, Fp8), None);
    assert_eq!(gb_per_s(&mi250x_die), Some(1638.0));

    let w7900 = device("gfx1100", 0x7448, 96, 2500, (384, 1124));
    assert_eq!(tflops(&w7900, Unit::Vector, F32), Some(61.4));
    assert_eq!(tflops(&w7900, Unit::Matrix, F16), Some(122.9));
    assert_eq!(gb_per_s(&w7900), Some(863.0));

    let strix_halo = device("gfx1151", 0x1586, 40, 2900, (256, 1000));
    assert_eq!(tflops(&strix_halo, Unit::Matrix, F16), Some(59.4));
    assert_eq!(gb_per_s(&strix_halo), Some(256.0));
}

#[test]
fn a_partition_gets_its_share() {
    let eighth = device("gfx942", 0x74a1, 38, 2100, (8192, 1300));
    assert_eq!(tflops(&eighth, Unit::Matrix, Bf16), Some(163.4));
    assert_eq!(gb_per_s(&eighth), Some(666.0));
    let sixth_of_mi300a = device("gfx942", 0x74a0, 38, 2100, (8192, 1300));
    assert_eq!(gb_per_s(&sixth_of_mi300a), Some(887.0));
    let of_an_unknown_board = device("gfx942", 0x74ff, 38, 2100, (8192, 1300));
    assert_eq!(gb_per_s(&of_an_unknown_board), None);
}

#[test]
fn a_recording_without_memory_details_uses_the_board() {
    let misdetected_dies = Device {
        xcc_count: 1,
        ..device("gfx942", 0x74a5, 304, 2100, (0, 1500))
    };
    assert_eq!(gb_per_s(&misdetected_dies), Some(6000.0));
    assert_eq!(gb_per_s(&device("gfx1100", 0x744c, 84, 2400, (0, 0))), None);
}

#[test]
fn nothing_is_guessed() {
    let future = device("gfx1300", 0, 64, 3000, (256, 1000));
    assert_eq!(Ceilings::vendor(&future), None);
    assert_eq!(Ceilings::vendor(&device("gfx942", 0, 0, 0, (0, 0))), None);
    let ddr5_or_lpddr5 = device("gfx1103", 0x15bf, 12, 2700, (128, 800));
    assert_eq!(tflops(&ddr5_or_lpddr5, Unit::Vector, F32), Some(8.3));
    assert_eq!(gb_per_s(&ddr5_or_lpddr5), None);
}

#[test]
fn filling_keeps_own_roofs_and_names_both_sources() {
    let vendor = Ceilings::vendor(&device("gfx1151", 0x1586, 40, 2900, (256, 1000))).unwrap();
    let mut measured = Ceilings::new("measured");
    measured.set_bytes_per_s(Level::Memory, 215e9);
    measured.set_flops_per_s(Unit::Matrix, F16, f64::NAN);
    measured.fill_from(&vendor);
    assert_eq!(measured.bytes_per_s(Level::Memory), Some(215e9));
    assert_eq!(measured.peak_flops_per_s(Some(F16)), Some(59.392e12));
    assert_eq!(measured.source(), "measured; otherwise vendor peaks");
}
