//! The event model of rooftrace, written and read as a Perfetto trace.
//!
//! ```
//! use rooftrace_format::{Event, Process, Reader, Writer};
//!
//! let mut writer = Writer::new(Vec::new());
//! writer.write(Event::Process(&Process { pid: 42, ..Process::default() }))?;
//! writer.write(Event::End)?;
//! writer.flush()?;
//!
//! let mut reader = Reader::new(writer.get_ref().as_slice());
//! assert!(matches!(reader.next_event()?, Some(Event::Process(process)) if process.pid == 42));
//! assert_eq!(reader.next_event()?, Some(Event::End));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod ahead;
mod callstacks;
mod chunk;
mod collective;
mod decoder;
mod error;
mod event;
mod host;
mod launch_calls;
mod names;
mod perfetto;
mod period;
mod range_name;
mod reader;
mod record;
mod sensor_tracks;
mod sequence;
mod slices;
pub mod totals;
mod twins;
mod version;
mod wire;
mod writer;

pub use chunk::is_trace;
pub use collective::Collective;
pub use error::ReadError;
pub use event::*;
pub use host::{Frame, FrameKind, HipCall, HipCallKind, LaunchCall, StackSample};
pub use names::{printable, short_name};
pub use period::{Moment, Period};
pub use range_name::{NameCounters, RangeName};
pub use reader::Reader;
pub use version::FORMAT_VERSION;
pub use writer::{MAX_TEXT_BYTES, Writer};
