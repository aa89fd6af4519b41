//! How to record: from the API, from `ROOFTRACE_*` variables, or by default, in that order.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Error, ErrorKind};
use crate::hooks::Hooks;

pub const DEFAULT_QUEUE_KIB: usize = 2048;

const PREFIX: &str = "ROOFTRACE_";
const NAMES: [&str; 15] = [
    "output",
    "backend",
    "ops",
    "sdk",
    "on_error",
    "counters",
    "counter_kernels",
    "counter_samples",
    "cpu",
    "paused",
    "delay",
    "duration",
    "keep",
    "queue_kib",
    "run_id",
];
/// Variables that other parts of rooftrace read.
const OTHER_NAMES: [&str; 4] = ["ceilings", "examine", "forward_only", "status_file"];

/// The source of GPU records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The SDK, unless it is absent, it is too late for it, or its release harms programs.
    #[default]
    Auto,
    /// rocprofiler-sdk, which alone gives counters and sees programs that use HSA directly.
    Sdk,
    /// HIP's own callback, which needs no other library and can start at any time.
    Hip,
}

impl Backend {
    const ALL: [Self; 3] = [Self::Auto, Self::Sdk, Self::Hip];

    pub fn name(self) -> &'static str {
        ["auto", "sdk", "hip"][self as usize]
    }
}

/// Options for [`start`](crate::start). Each has a variable, such as `ROOFTRACE_OUTPUT`, which
/// applies unless the option is set here.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    values: Vec<(String, OsString)>,
}

impl Options {
    pub const fn new() -> Self {
        Self { values: Vec::new() }
    }

    /// Sets an option as its variable would: `set("delay", "5s")`.
    pub fn set(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let name = name.to_ascii_lowercase();
        self.values.retain(|(known, _)| *known != name);
        self.values.push((name, value.as_ref().into()));
        self
    }

    /// The folder for traces: `rooftrace-out` by default.
    pub fn output(self, folder: impl AsRef<Path>) -> Self {
        self.set("output", folder.as_ref())
    }

    /// Where records come from. A process keeps the back end of its first start.
    pub fn backend(self, backend: Backend) -> Self {
        self.set("backend", backend.name())
    }

    /// The SDK's library or install. If it fails, no other is tried.
    pub fn sdk(self, path: impl AsRef<Path>) -> Self {
        self.set("sdk", path.as_ref())
    }

    /// Samples hardware counters. The counter options of a process's first start hold for good.
    pub fn counters(self, on: bool) -> Self {
        self.set("counters", on.to_string())
    }

    /// Counts only kernels whose names contain one of these. `!text` avoids those with `text`.
    pub fn counter_kernels(self, parts: &[&str]) -> Self {
        self.set("counter_kernels", parts.join("|"))
    }

    /// How often to count each kernel and launch shape: 6 by default.
    pub fn counter_samples(self, samples: u32) -> Self {
        self.set("counter_samples", samples.to_string())
    }

    /// Records nothing until [`resume`](crate::resume), or `rooftrace ctl PID start`.
    pub fn paused(self, paused: bool) -> Self {
        self.set("paused", paused.to_string())
    }

    /// Starts paused, and resumes after this long.
    pub fn delay(self, delay: Duration) -> Self {
        self.set("delay", delay.as_secs_f64().to_string())
    }

    /// Pauses this long after each start or resume.
    pub fn duration(self, duration: Duration) -> Self {
        self.set("duration", duration.as_secs_f64().to_string())
    }

    /// Holds only the latest work on disk: at least this much, and at most about twice as much.
    pub fn keep(self, time: Duration) -> Self {
        self.set("keep", time.as_secs_f64().to_string())
    }

    /// The size of each thread's queue, from which that of the GPU records' follows: 2048 by
    /// default.
    pub fn queue_kib(self, kib: usize) -> Self {
        self.set("queue_kib", kib.to_string())
    }

    /// Traces with the same id are reported as one run.
    pub fn run_id(self, id: &str) -> Self {
        self.set("run_id", id)
    }

    /// Checks the options that are set here, as `start` will.
    pub fn validate(&self) -> Result<(), Error> {
        self.apply_to(&mut Settings::default())
    }

    fn apply_to(&self, settings: &mut Settings) -> Result<(), Error> {
        let apply = |(name, value): &(String, OsString)| {
            settings.apply(name, value, &format!("the option {name}"))
        };
        self.values.iter().try_for_each(apply)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub output: PathBuf,
    pub backend: Backend,
    pub ops: Hooks,
    pub sdk: Option<PathBuf>,
    pub continues_on_error: bool,
    pub counters: bool,
    pub counter_kernels: Vec<String>,
    pub counter_samples: u32,
    pub cpu: bool,
    pub paused: bool,
    pub delay: Option<Duration>,
    pub duration: Option<Duration>,
    pub keep: Option<Duration>,
    pub queue_kib: usize,
    pub run_id: Option<String>,
    /// How long the end of the recording waits for the next missing record.
    pub final_patience: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            final_patience: Duration::from_millis(500),
            output: "rooftrace-out".into(),
            backend: Backend::Auto,
            ops: Hooks::AUTO,
            sdk: None,
            continues_on_error: false,
            counters: false,
            counter_kernels: Vec::new(),
            counter_samples: 6,
            cpu: false,
            paused: false,
            delay: None,
            duration: None,
            keep: None,
            queue_kib: DEFAULT_QUEUE_KIB,
            run_id: None,
        }
    }
}

/// Seconds, or a number with `ms`, `s`, `m` or `h`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    const LONGEST_S: f64 = 1e9;
    let units = [
        ("ms", 1e-3),
        ("s", 1.0),
        ("m", 60.0),
        ("h", 3600.0),
        ("", 1.0),
    ];
    let split = |(unit, scale)| Some((text.strip_suffix(unit)?, scale));
    let (number, scale) = units.into_iter().find_map(split)?;
    let seconds = number.trim().parse::<f64>().ok()? * scale;
    (0.0..=LONGEST_S)
        .contains(&seconds)
        .then(|| Duration::from_secs_f64(seconds))
}

fn parse_switch(text: &str) -> Option<bool> {
    match &*text.to_ascii_lowercase() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

impl Settings {
    pub const CPU_NEEDS_LAUNCHER: &str =
        "ROOFTRACE_CPU gives no stacks here: only `rooftrace run --cpu` samples them";

    pub fn resolve(options: &Options) -> Result<Self, Error> {
        let mut settings = Self::default();
        for name in NAMES
            .into_iter()
            .filter(|name| options.values.iter().all(|set| set.0 != *name))
        {
            let variable = format!("{PREFIX}{}", name.to_ascii_uppercase());
            if let Some(value) = std::env::var_os(&variable) {
                settings.apply(name, &value, &variable)?;
            }
        }
        options.apply_to(&mut settings)?;
        // The program may change its working directory.
        settings.output = std::path::absolute(&settings.output).unwrap_or(settings.output);
        settings.sdk = settings
            .sdk
            .map(|sdk| std::path::absolute(&sdk).unwrap_or(sdk));
        Ok(settings)
    }

    /// A warning for each `ROOFTRACE_*` variable that means nothing.
    pub fn unknown_variables() -> Vec<String> {
        let is_known = |rest: &str| {
            NAMES
                .iter()
                .chain(&OTHER_NAMES)
                .any(|name| name.to_ascii_uppercase() == rest)
        };
        let names = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
        let unknown = names.filter(|name| {
            name.strip_prefix(PREFIX)
                .is_some_and(|rest| !is_known(rest))
        });
        let known = NAMES.join(", ").to_ascii_uppercase();
        let warning = |name| {
            format!(
                "{name} is not a setting, and is ignored; {PREFIX} goes before {known} or CEILINGS"
            )
        };
        unknown.map(warning).collect()
    }

    pub fn starts_paused(&self) -> bool {
        self.paused || self.delay.is_some_and(|delay| !delay.is_zero())
    }

    /// An empty value leaves the setting as it is.
    fn apply(&mut self, name: &str, value: &OsStr, source: &str) -> Result<(), Error> {
        const SWITCH: &str = "1 or 0";
        const TIME: &str = "a time such as 500ms, 30s or 5m";
        let lossy = value.to_string_lossy();
        let text = lossy.trim();
        let bad = |expected: &str| {
            Error::with_fix(
                ErrorKind::Settings,
                format!("{source} is {text:?}"),
                &format!("set it to {expected}"),
            )
        };
        let some_time = || {
            let time = parse_duration(text).filter(|time| !time.is_zero());
            time.ok_or_else(|| bad(TIME))
        };
        if !NAMES.contains(&name) {
            let fix = format!("use one of {}", NAMES.join(", "));
            return Err(Error::with_fix(
                ErrorKind::Settings,
                format!("{source} does not exist"),
                &fix,
            ));
        }
        match name {
            _ if text.is_empty() => {}
            "output" => self.output = value.into(),
            "backend" => {
                let backend = Backend::ALL
                    .into_iter()
                    .find(|each| each.name().eq_ignore_ascii_case(text));
                self.backend = backend.ok_or_else(|| bad("auto, sdk or hip"))?;
            }
            "ops" => self.ops = Hooks::parse(text).ok_or_else(|| bad(Hooks::CHOICES))?,
            "sdk" => self.sdk = Some(value.into()),
            "on_error" if ["fail", "continue"].contains(&text) => {
                self.continues_on_error = text == "continue"
            }
            "on_error" => return Err(bad("fail or continue")),
            "counters" => self.counters = parse_switch(text).ok_or_else(|| bad(SWITCH))?,
            "counter_kernels" => {
                let parts = text.split('|').filter(|part| !part.is_empty());
                self.counter_kernels = parts.map(String::from).collect();
            }
            "counter_samples" => {
                let samples = text
                    .parse()
                    .ok()
                    .filter(|samples| (1..=1_000_000).contains(samples));
                self.counter_samples = samples.ok_or_else(|| bad("a number from 1 to 1000000"))?;
            }
            "cpu" => self.cpu = parse_switch(text).ok_or_else(|| bad(SWITCH))?,
            "paused" => self.paused = parse_switch(text).ok_or_else(|| bad(SWITCH))?,
            "delay" => self.delay = Some(parse_duration(text).ok_or_else(|| bad(TIME))?),
            "duration" => self.duration = Some(some_time()?),
            "keep" => self.keep = Some(some_time()?),
            "queue_kib" => {
                let kib = text.parse().ok().filter(|kib| (16..=262_144).contains(kib));
                self.queue_kib = kib.ok_or_else(|| bad("a number from 16 to 262144"))?;
            }
            _ if text.len() > 64 => return Err(bad("at most 64 bytes")),
            _ => self.run_id = Some(text.into()),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_take_units() {
        let ms = |text| parse_duration(text).map(|duration| duration.as_millis());
        assert_eq!(
            ["2", "250ms", "1.5s", "2m", "1h"].map(ms),
            [2000, 250, 1500, 120_000, 3_600_000].map(Some)
        );
        assert_eq!(
            ["", "-1", "nan", "inf", "5 days", "1e30"].map(ms),
            [None; 6]
        );
    }

    #[test]
    fn a_malformed_option_is_named_with_what_it_takes() {
        for (name, value, expected) in [
            ("paused", "maybe", "1 or 0"),
            ("duration", "0", "30s"),
            ("keep", "0", "30s"),
            ("ops", "cublas", "ggml, blas"),
            ("queue_kib", "1", "16 to"),
            ("counter_samples", "0", "1 to"),
            ("on_error", "stop", "fail or continue"),
            ("ouptut", "x", "output, backend"),
        ] {
            let message = Options::new()
                .set(name, value)
                .validate()
                .unwrap_err()
                .to_string();
            assert!(
                message.contains(name) && message.contains(expected),
                "{message}"
            );
        }
    }
}
