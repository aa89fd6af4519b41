//! Reads the sensors of the GPUs in use. A read may wait for the firmware, so it has a thread of its
//! own, which holds no lock meanwhile and which nothing waits for.

use std::path::{Path, PathBuf};

use rooftrace_format::{Gpu, Process};

use crate::app::state;
use crate::backend::Backend;
use crate::collector::inbox::Inbox;
use crate::system::hwmon::Hwmon;
use crate::system::{os, threads};

const INTERVAL_NS: u64 = 50_000_000;
/// A GPU is read for this long after its latest work. Readings of an idle or hung one would fill
/// the disk, and push the last work out of a flight recorder.
const IN_USE_NS: u64 = 60_000_000_000;
/// A folder that stands for `/sys` on simulated GPUs, which have no sensors without it.
const SIMULATED_SYSFS: &str = "ROCSIM_SYSFS";

struct Watched {
    index: u32,
    hwmon: Option<Hwmon>,
    in_use_until_ns: u64,
    /// Its last reading had a figure.
    has_answered: bool,
}

/// Where to look for the sensors of this process's GPUs.
pub fn sysfs_for(process: &Process) -> Option<PathBuf> {
    match process.simulated {
        true => std::env::var_os(SIMULATED_SYSFS).map(PathBuf::from),
        false => Some("/sys".into()),
    }
}

/// Without a thread there are no readings, and the recording is otherwise whole.
pub fn spawn(
    sysfs: PathBuf,
    backend: &'static dyn Backend,
    inbox: &'static Inbox,
    is_over: impl Fn() -> bool + Send + 'static,
) {
    _ = threads::spawn(c"rooftrace-hwmon", move || {
        let mut watched: Vec<Watched> = Vec::new();
        while !is_over() {
            for index in inbox.take_active_gpus() {
                let known = watched.iter().position(|gpu| gpu.index == index);
                let place = known.unwrap_or_else(|| {
                    watched.push(watch(&sysfs, &backend.gpus(), index, &watched));
                    watched.len() - 1
                });
                watched[place].in_use_until_ns = os::awake_ns() + IN_USE_NS;
            }
            let is_recording = || state::load() & state::PAUSED == 0 && !is_over();
            for gpu in &mut watched {
                let is_due = is_recording() && os::awake_ns() < gpu.in_use_until_ns;
                let Some(hwmon) = gpu.hwmon.as_mut().filter(|_| is_due) else {
                    continue;
                };
                let sensors = hwmon.read(gpu.index);
                let answers = sensors.clock_mhz.is_some()
                    || sensors.power_milliwatts.is_some()
                    || sensors.temperature_millicelsius.is_some();
                // One empty reading is enough to tell that the figures before it no longer hold.
                if (std::mem::replace(&mut gpu.has_answered, answers) || answers) && is_recording()
                {
                    inbox.note_sensors(sensors);
                }
            }
            os::sleep_ns(INTERVAL_NS);
        }
    });
}

fn watch(sysfs: &Path, gpus: &[Gpu], index: u32, others: &[Watched]) -> Watched {
    let mut hwmon = (gpus.get(index as usize)).and_then(|gpu| Hwmon::open(sysfs, &gpu.pci_address));
    // A board's power counts once, however many of its partitions are in use.
    let mut boards = others.iter().filter_map(|other| other.hwmon.as_ref());
    if let Some(hwmon) = &mut hwmon
        && boards.any(|board| board.folder == hwmon.folder)
    {
        hwmon.leave_out_power();
    }
    Watched {
        index,
        hwmon,
        in_use_until_ns: 0,
        has_answered: false,
    }
}
