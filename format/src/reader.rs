//! Reads a trace back as events, in one pass.

use std::io::Read;

use crate::chunk::ChunkReader;
use crate::decoder::Decoder;
use crate::error::ReadError;
use crate::event::Event;
use crate::wire::Fields;

/// Streams the events of a trace. A file that was cut off gives those of its whole chunks.
pub struct Reader<R> {
    chunks: ChunkReader<R>,
    /// How much of the current chunk has been read.
    position: usize,
    decoder: Decoder,
}

impl<R: Read> Reader<R> {
    pub fn new(source: R) -> Self {
        Self::of(ChunkReader::new(source))
    }

    /// Gives the same events sooner, as another thread decompresses the next chunk meanwhile.
    pub fn with_second_thread(source: R) -> Self {
        Self::of(ChunkReader::with_second_thread(source))
    }

    fn of(chunks: ChunkReader<R>) -> Self {
        Self {
            chunks,
            position: 0,
            decoder: Decoder::default(),
        }
    }

    /// Whether the file ended inside a chunk. It is known once the events have run out.
    pub fn was_cut(&self) -> bool {
        self.chunks.was_cut
    }

    /// Every id in the event has been checked against the definitions before it.
    #[inline]
    pub fn next_event(&mut self) -> Result<Option<Event<'_>>, ReadError> {
        loop {
            let packets = self.chunks.packets();
            let mut rest = Fields(&packets[self.position..]);
            let found = self
                .decoder
                .decode(&mut rest)
                .map_err(|damage| self.chunks.locate(damage))?;
            self.position = packets.len() - rest.0.len();
            if let Some(found) = found {
                return Ok(Some(self.decoder.event(found)));
            }
            self.position = 0;
            if !self.chunks.advance()? {
                return Ok(None);
            }
        }
    }
}
