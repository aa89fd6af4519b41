//! A GPU's clock, power and temperature, from the files that amdgpu offers in sysfs.

use std::fs::{self, File};
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rooftrace_format::Sensors;

use super::os;

/// A GPU's name in `/sys/bus/pci/devices`, from the driver's two numbers. Empty if they are unknown.
pub fn pci_address(domain: u32, location: u32) -> String {
    let (bus, device, function) = (location >> 8 & 0xff, location >> 3 & 0x1f, location & 7);
    match (domain, location) {
        (0, 0) => String::new(),
        _ => format!("{domain:04x}:{bus:02x}:{device:02x}.{function}"),
    }
}

/// A file that stays open, since a descriptor that came and went could take a number that the
/// program counts on.
struct Attribute {
    /// Closed only while its descriptor is still ours.
    file: ManuallyDrop<File>,
    identity: Option<(u64, u64)>,
    path: PathBuf,
}

impl Attribute {
    fn open(path: PathBuf) -> Option<Self> {
        let file = ManuallyDrop::new(os::out_of_the_way(File::open(&path).ok()?));
        Some(Self {
            identity: os::identity(file.as_raw_fd()),
            file,
            path,
        })
    }

    fn is_ours(&self) -> bool {
        os::identity(self.file.as_raw_fd()) == self.identity
    }

    fn text<'a>(&mut self, buffer: &'a mut [u8; 32]) -> Option<&'a str> {
        if !self.is_ours() {
            // The new descriptor may have the old one's number, which must then stay open.
            self.identity = Some((0, 0));
            *self = Self::open(self.path.clone())?;
        }
        let length = self.file.read_at(buffer, 0).ok()?;
        Some(str::from_utf8(&buffer[..length]).ok()?.trim())
    }

    fn number(&mut self) -> Option<i64> {
        self.text(&mut [0; 32])?.parse().ok()
    }
}

impl Drop for Attribute {
    fn drop(&mut self) {
        if self.is_ours() {
            // SAFETY: the file is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

/// The files that may give one figure, the best first.
struct Sensor(Vec<Attribute>);

impl Sensor {
    fn open(folder: &Path, names: &[&str]) -> Self {
        let files = names.iter().map(|name| Attribute::open(folder.join(name)));
        Self(files.flatten().collect())
    }

    /// A file may exist and refuse every read. The first that answers is kept to, so that a track
    /// never mixes two sensors.
    fn read(&mut self) -> Option<i64> {
        let mut files = self.0.iter_mut().enumerate();
        let (index, value) = files.find_map(|(index, file)| Some((index, file.number()?)))?;
        self.0.swap(0, index);
        self.0.truncate(1);
        Some(value)
    }
}

pub struct Hwmon {
    /// The partitions of one board have the same.
    pub folder: PathBuf,
    runtime_status: Option<Attribute>,
    hertz: Sensor,
    microwatts: Sensor,
    millicelsius: Sensor,
}

impl Hwmon {
    /// `None` if the driver offers no sensors, as in many virtual machines.
    pub fn open(sysfs: &Path, pci_address: &str) -> Option<Self> {
        let find = |address: &str| {
            let device = sysfs.join("bus/pci/devices").join(address);
            let entries = fs::read_dir(device.join("hwmon")).ok()?.flatten();
            let folder = entries.map(|entry| entry.path()).find(|folder| {
                let name = Attribute::open(folder.join("name"));
                name.is_some_and(|mut name| name.text(&mut [0; 32]) == Some("amdgpu"))
            })?;
            Some((device, folder))
        };
        // The driver gives a partition's number as its PCI function. Only the board has sensors,
        // and its clock is that of the first partition.
        let board = format!("{}.0", pci_address.split_once('.')?.0);
        let ((device, folder), clocks) = match find(pci_address) {
            Some(own) => (own, &["freq1_input"][..]),
            None => (find(&board)?, &[][..]),
        };
        Some(Self {
            runtime_status: Attribute::open(device.join("power/runtime_status")),
            hertz: Sensor::open(&folder, clocks),
            microwatts: Sensor::open(&folder, &["power1_average", "power1_input"]),
            // The hottest spot, which APUs do not report, or else the edge, which MI300 does not.
            millicelsius: Sensor::open(&folder, &["temp2_input", "temp1_input"]),
            folder,
        })
    }

    pub fn leave_out_power(&mut self) {
        self.microwatts.0.clear();
    }

    /// It may wait for the GPU's firmware.
    pub fn read(&mut self, gpu: u32) -> Sensors {
        let mut sensors = Sensors {
            gpu,
            time_ns: os::boot_ns(),
            ..Sensors::default()
        };
        // Older drivers wake a sleeping GPU to answer.
        let sleeps = |status: &mut Attribute| {
            matches!(status.text(&mut [0; 32]), Some("suspended" | "suspending"))
        };
        if !self.runtime_status.as_mut().is_some_and(sleeps) {
            let scaled = |sensor: &mut Sensor, divisor: i64| {
                u32::try_from(sensor.read().filter(|value| *value >= 0)? / divisor).ok()
            };
            sensors.clock_mhz = scaled(&mut self.hertz, 1_000_000);
            // A GPU that is awake draws power, so a zero is no measurement.
            sensors.power_milliwatts = scaled(&mut self.microwatts, 1000).filter(|it| *it > 0);
            sensors.temperature_millicelsius =
                self.millicelsius.read().and_then(|it| it.try_into().ok());
        }
        sensors
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEVICE: &str = "bus/pci/devices/0001:c5:00.0";

    fn sysfs_with(files: &[(&str, &str)]) -> tempfile::TempDir {
        let sysfs = tempfile::tempdir().unwrap();
        write(sysfs.path(), "name", "amdgpu");
        for (name, text) in files {
            write(sysfs.path(), name, text);
        }
        sysfs
    }

    fn write(sysfs: &Path, name: &str, text: &str) {
        let folder = match name {
            "runtime_status" => sysfs.join(DEVICE).join("power"),
            _ => sysfs.join(DEVICE).join("hwmon/hwmon7"),
        };
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(name), format!("{text}\n")).unwrap();
    }

    fn figures(hwmon: &mut Hwmon) -> (Option<u32>, Option<u32>, Option<i32>) {
        let it = hwmon.read(0);
        (
            it.clock_mhz,
            it.power_milliwatts,
            it.temperature_millicelsius,
        )
    }

    #[test]
    fn a_sensor_that_fails_is_unknown_and_no_other_takes_its_place() {
        let sysfs = sysfs_with(&[
            ("power1_average", "not supported"),
            ("power1_input", "750000000"),
            ("temp1_input", "40000"),
            ("temp2_input", "61000"),
        ]);
        let mut hwmon = Hwmon::open(sysfs.path(), &pci_address(1, 0xc500)).unwrap();
        assert_eq!(figures(&mut hwmon), (None, Some(750_000), Some(61_000)));
        write(sysfs.path(), "temp2_input", "");
        write(sysfs.path(), "power1_input", "0");
        assert_eq!(figures(&mut hwmon), (None, None, None));
    }

    #[test]
    fn a_sleeping_gpu_is_not_asked() {
        let sysfs = sysfs_with(&[
            ("freq1_input", "2900000000"),
            ("runtime_status", "suspended"),
        ]);
        let mut hwmon = Hwmon::open(sysfs.path(), &pci_address(1, 0xc500)).unwrap();
        assert_eq!(figures(&mut hwmon).0, None);
        write(sysfs.path(), "runtime_status", "active");
        assert_eq!(figures(&mut hwmon).0, Some(2900));
    }

    #[test]
    fn a_later_partition_has_its_boards_sensors_but_for_the_clock() {
        let sysfs = sysfs_with(&[("freq1_input", "2100000000"), ("temp1_input", "-5000")]);
        let mut hwmon = Hwmon::open(sysfs.path(), &pci_address(1, 0xc503)).unwrap();
        assert_eq!(figures(&mut hwmon), (None, None, Some(-5000)));
        for (domain, location) in [(0, 0), (0, 0xc500), (1, 0xc600)] {
            assert!(Hwmon::open(sysfs.path(), &pci_address(domain, location)).is_none());
        }
    }
}
