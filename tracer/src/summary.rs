//! The running totals that an engine can read in process.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use prost::Message;
use rooftrace_format::printable;

/// Totals since the start or the last [`reset`](crate::reset). It prints as a table.
// A preloaded recorder of another release sends it encoded, so the tags never change.
#[derive(Clone, PartialEq, Message)]
#[non_exhaustive]
pub struct Summary {
    /// By name and phase, the longest GPU time first.
    #[prost(message, repeated, tag = "1")]
    pub ops: Vec<OpSummary>,
    /// In ops or not.
    #[prost(uint64, tag = "2")]
    pub dispatches: u64,
    #[prost(uint64, tag = "3")]
    pub duration_ns: u64,
    /// Dispatches whose op could not be told.
    #[prost(uint64, tag = "4")]
    pub unattributed: u64,
    /// Events that are missing from the trace, since the start.
    #[prost(uint64, tag = "5")]
    pub lost: u64,
    #[prost(bytes = "vec", tag = "6")]
    trace: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
#[non_exhaustive]
pub struct OpSummary {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub phase: String,
    /// Calls that have ended, and those that graphs replayed.
    #[prost(uint64, tag = "3")]
    pub calls: u64,
    #[prost(uint64, tag = "4")]
    pub dispatches: u64,
    /// GPU time.
    #[prost(uint64, tag = "5")]
    pub duration_ns: u64,
    /// `None` unless every call declared it.
    #[prost(double, optional, tag = "6")]
    pub flops: Option<f64>,
    /// `None` unless every call declared it.
    #[prost(double, optional, tag = "7")]
    pub bytes: Option<f64>,
}

impl Summary {
    /// This process's trace. `None` under `rooftrace run` before the first use of a GPU.
    pub fn trace(&self) -> Option<&Path> {
        (!self.trace.is_empty()).then(|| Path::new(OsStr::from_bytes(&self.trace)))
    }

    pub(crate) fn with_trace(self, path: &Path) -> Self {
        let trace = path.as_os_str().as_bytes().to_vec();
        Self { trace, ..self }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{:>12} {:>10} {:>10} {:>10} {:>10}  op",
            "GPU ms", "calls", "dispatches", "GFLOP/s", "GB/s"
        )?;
        for op in &self.ops {
            let rate = |work: Option<f64>| match work {
                Some(work) if op.duration_ns > 0 => format!("{:.1}", work / op.duration_ns as f64),
                _ => "-".into(),
            };
            let (ms, flops, bytes) = (op.duration_ns as f64 / 1e6, rate(op.flops), rate(op.bytes));
            let (calls, dispatches, name) = (op.calls, op.dispatches, printable(&op.name));
            write!(
                f,
                "{ms:>12.3} {calls:>10} {dispatches:>10} {flops:>10} {bytes:>10}  {name}"
            )?;
            match op.phase.is_empty() {
                true => writeln!(f)?,
                false => writeln!(f, " ({})", printable(&op.phase))?,
            }
        }
        let (ms, dispatches) = (self.duration_ns as f64 / 1e6, self.dispatches);
        write!(
            f,
            "{ms:>12.3} {:>10} {dispatches:>10} {:>21}  total",
            "", ""
        )?;
        if self.unattributed + self.lost > 0 {
            write!(
                f,
                ": {} unattributed, {} lost",
                self.unattributed, self.lost
            )?;
        }
        Ok(())
    }
}
