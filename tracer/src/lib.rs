//! A profiler runtime for AMD GPUs: per-op rooflines and Perfetto traces.

/// Prints a message on standard error.
#[doc(hidden)]
pub fn say(message: &str) {
    eprintln!("rooftrace: {message}");
}
