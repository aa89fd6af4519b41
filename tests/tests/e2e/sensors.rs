//! Clock, power and temperature, from a folder that stands for sysfs.

use std::fs;
use std::path::{Path, PathBuf};

use rooftrace_tests::{Run, Sandbox, Trace, eventually, on_each_backend, perfetto};
use rustix::fs::{CWD, FileType, Mode, mknodat};
use serde_json::json;

/// It works until it is killed.
const WORK: &str = "device 1; forever; launch gemm; sync; sleep 5; end";

on_each_backend!(the_gpu_in_use_has_readings_and_counter_tracks);

/// Two GPUs with sensors. It returns the second's folder.
fn with_sensors(sandbox: Sandbox) -> (Sandbox, PathBuf) {
    let sysfs = sandbox.path().join("sys");
    let folders = [1, 2].map(|bus| format!("bus/pci/devices/0000:0{bus}:00.0/hwmon/hwmon{bus}"));
    for folder in folders.iter().map(|folder| sysfs.join(folder)) {
        fs::create_dir_all(&folder).unwrap();
        for (name, text) in [
            ("name", "amdgpu\n"),
            ("freq1_input", "2100000000\n"),
            ("power1_input", "612500000\n"),
            ("temp2_input", "71500\n"),
        ] {
            fs::write(folder.join(name), text).unwrap();
        }
    }
    let sandbox = sandbox
        .env("ROCSIM_GPUS", "mi300x,mi300x")
        .env("ROCSIM_SYSFS", sysfs.to_str().unwrap());
    (sandbox, sysfs.join(&folders[1]))
}

/// Records until the trace is as wanted, and returns a copy of it from that moment.
fn record_until(sandbox: &Sandbox, is_done: impl Fn(&Trace) -> bool) -> PathBuf {
    let _running = sandbox.preloaded(WORK).start();
    let copy = sandbox.path().join("copy.pftrace");
    eventually("readings in the trace", || {
        let file = rooftrace_tests::trace_files(&sandbox.output()).pop()?;
        fs::copy(file, &copy).ok()?;
        is_done(&Trace::read(&copy)).then_some(())
    });
    copy
}

#[track_caller]
fn expect_tracks(file: &Path) {
    let sql = "select t.name, unit, max(value) value, count(*) n from counter c \
        join process_counter_track t on t.id = c.track_id group by t.id order by t.name";
    let Some([rows]) = perfetto::query(file, [sql]) else {
        return;
    };
    let n = Trace::read(file).sensors.len();
    let expected = [
        json!({"name": "GPU 1 clock", "unit": "MHz", "value": 2100, "n": n}),
        json!({"name": "GPU 1 power", "unit": "W", "value": 612.5, "n": n}),
        json!({"name": "GPU 1 temperature", "unit": "°C", "value": 71.5, "n": n}),
    ];
    assert_eq!(rows, expected);
}

fn the_gpu_in_use_has_readings_and_counter_tracks(backend: &str) {
    let (sandbox, _) = with_sensors(Sandbox::on(backend));
    let file = record_until(&sandbox, |trace| trace.sensors.len() >= 3);
    let trace = Trace::read(&file);
    for it in &trace.sensors {
        assert_eq!(trace.gpus[it.gpu as usize].ordinal, 1);
        assert_eq!(it.clock_mhz, Some(2100));
        assert_eq!(it.power_milliwatts, Some(612_500));
        assert_eq!(it.temperature_millicelsius, Some(71_500));
        assert!(it.time_ns > trace.process.start_ns);
    }
    if backend == "sdk" {
        let mut merge = sandbox.rooftrace(&["merge", "copy.pftrace", "-o", "all.pftrace"]);
        merge.outcome().expect_success();
        expect_tracks(&sandbox.path().join("all.pftrace"));
    }
}

#[test]
fn a_flight_recorder_keeps_one_track_for_each_sensor() {
    let (sandbox, _) = with_sensors(Sandbox::new().env("ROOFTRACE_KEEP", "200ms"));
    let is_rotated = |trace: &Trace| trace.process.first_stretch > 1 && trace.sensors.len() > 4;
    expect_tracks(&record_until(&sandbox, is_rotated));
}

#[test]
fn a_sensor_that_never_answers_holds_up_neither_the_recording_nor_the_exit() {
    let (sandbox, folder) = with_sensors(Sandbox::new());
    let file = folder.join("power1_input");
    fs::remove_file(&file).unwrap();
    mknodat(CWD, &file, FileType::Fifo, Mode::RUSR, 0).unwrap();
    let script = "device 1; repeat 40; launch gemm; sync; sleep 10; end";
    sandbox.record(script).expect_success();
    let trace = sandbox.trace();
    assert!(trace.is_complete && trace.sensors.is_empty());
    assert_eq!(trace.dispatches.len(), 40);
}
