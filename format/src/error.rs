//! Why a trace cannot be read.

use crate::FORMAT_VERSION;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("not a rooftrace trace; give a .pftrace file that rooftrace wrote")]
    NotATrace,
    #[error(
        "the trace has format version {found}, and this rooftrace reads up to version \
         {FORMAT_VERSION}; upgrade rooftrace"
    )]
    NewerFormat { found: u8 },
    #[error(
        "the trace is corrupt in the chunk at byte {offset}: {what}. Copy the file again, or \
         keep what comes before the damage with `head -c {offset}`"
    )]
    Corrupt { offset: u64, what: &'static str },
}

/// What is wrong with a chunk, before its place in the file is added.
#[derive(Debug, PartialEq)]
pub(crate) struct Damage(pub &'static str);

impl From<prost::DecodeError> for Damage {
    fn from(_: prost::DecodeError) -> Self {
        Self("a record is malformed")
    }
}
