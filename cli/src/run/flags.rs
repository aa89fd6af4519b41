//! The recording flags. The recorder reads their variables, and checks both.

use std::ffi::OsString;
use std::path::PathBuf;

use rooftrace::Options;

#[derive(clap::Args, Default)]
pub struct Recording {
    /// The folder for traces [default: rooftrace-out]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,

    /// The source of records: rocprofiler-sdk, or HIP's own callback [default: auto]
    #[arg(long, value_parser = ["auto", "sdk", "hip"])]
    pub backend: Option<String>,

    /// Whose calls become ops: auto, off, or a list of ggml, blas, rccl and torch [default: auto, which is all but torch]
    #[arg(long, value_name = "auto|off|LIST")]
    pub ops: Option<String>,

    /// Sample hardware counters, for FLOPs and bytes that are measured
    #[arg(long)]
    pub counters: bool,

    /// Count only kernels whose names contain this, or with '!TEXT' avoid them; may be repeated, and implies --counters
    #[arg(long, value_name = "TEXT")]
    pub counter_kernels: Vec<String>,

    /// How often to count each kernel and launch shape; implies --counters [default: 6]
    #[arg(long, value_name = "N")]
    pub counter_samples: Option<u32>,

    /// Sample the host's stacks, to name the functions behind idle time
    #[arg(long)]
    pub cpu: bool,

    /// Record nothing until `rooftrace ctl PID start`, or the program, resumes
    #[arg(long)]
    pub paused: bool,

    /// Start this long after the first use of a GPU, such as 500ms, 30s or 5m
    #[arg(long, value_name = "TIME")]
    pub delay: Option<String>,

    /// Pause this long after each start
    #[arg(long, value_name = "TIME")]
    pub duration: Option<String>,

    /// Hold only the latest work on disk, at least this much; `rooftrace ctl PID save` copies it
    #[arg(long, value_name = "TIME")]
    pub keep: Option<String>,

    /// Whether a process whose profiling cannot start is stopped [default: fail]
    #[arg(long, value_parser = ["fail", "continue"])]
    pub on_error: Option<String>,

    /// The library or install of rocprofiler-sdk, if it is not the program's own
    #[arg(long, value_name = "PATH")]
    pub sdk: Option<PathBuf>,

    /// The size of each thread's queue; raise it if events are lost [default: 2048]
    #[arg(long, value_name = "KIB")]
    pub queue_kib: Option<u32>,

    /// Traces with one id are reported as one run [default: from the launcher, or new]
    #[arg(long, value_name = "ID")]
    pub run_id: Option<String>,
}

impl Recording {
    /// Those that were given, by their options' names.
    pub(super) fn values(&self) -> Vec<(&'static str, OsString)> {
        let on = |is_on: bool| is_on.then(|| "1".into());
        let text = |text: &Option<String>| text.as_ref().map(OsString::from);
        let number = |number: Option<u32>| number.map(|number| number.to_string().into());
        let path = |path: &Option<PathBuf>| {
            let path = path.as_ref()?;
            Some(std::path::absolute(path).unwrap_or(path.clone()).into())
        };
        let kernels = (!self.counter_kernels.is_empty()).then(|| self.counter_kernels.join("|"));
        let counts = self.counters || kernels.is_some() || self.counter_samples.is_some();
        let values = [
            ("output", path(&self.output)),
            ("backend", text(&self.backend)),
            ("ops", text(&self.ops)),
            ("counters", on(counts)),
            ("counter_kernels", text(&kernels)),
            ("counter_samples", number(self.counter_samples)),
            ("cpu", on(self.cpu)),
            ("paused", on(self.paused)),
            ("delay", text(&self.delay)),
            ("duration", text(&self.duration)),
            ("keep", text(&self.keep)),
            ("on_error", text(&self.on_error)),
            ("sdk", path(&self.sdk)),
            ("queue_kib", number(self.queue_kib)),
            ("run_id", text(&self.run_id)),
        ];
        values
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .collect()
    }

    pub(super) fn options(&self) -> Options {
        let set = |options: Options, (name, value)| options.set(name, value);
        self.values().into_iter().fold(Options::new(), set)
    }
}
