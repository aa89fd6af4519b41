//! The file's frame: a signature, then packets that each hold one compressed chunk.

use std::io::{self, BufReader, Read, Write};

use zlib_rs::{Deflate, DeflateFlush, Inflate, InflateFlush, Status};

use crate::ahead::Ahead;
use crate::error::{Damage, ReadError};
use crate::perfetto::{TRACE_PACKET, packet};
use crate::version::FORMAT_VERSION;
use crate::wire::{Encode, Fields, Value};

/// A packet with only field 1956, which holds the product's name and then the version's byte.
const SIGNATURE: &[u8] = b"\x0a\x0d\xa2\x7a\x0arooftrace";

/// The most that a chunk holds, compressed or not.
const MAX_CHUNK_BYTES: usize = 8 << 20;
/// The writer closes a chunk well before this, unless one event is huge.
const USUAL_CHUNK_BYTES: usize = 512 << 10;

/// Only a chunk that lies wholly in the buffer can be decompressed ahead.
const AHEAD_BUFFER_BYTES: usize = 1 << 20;

const ZLIB_LEVEL: i32 = 2;
const ZLIB_WINDOW_BITS: u8 = 15;

/// Whether a file that begins with these bytes, 16 or all that it has, is a rooftrace trace.
pub fn is_trace(first_bytes: &[u8]) -> bool {
    let shared = first_bytes.len().min(SIGNATURE.len());
    shared > 0 && first_bytes[..shared] == SIGNATURE[..shared]
}

pub(crate) struct ChunkWriter<W> {
    pub sink: W,
    pub written_bytes: u64,
    deflate: Deflate,
    compressed: Vec<u8>,
    /// What goes out with the next write. It starts as the signature.
    frame: Vec<u8>,
}

impl<W: Write> ChunkWriter<W> {
    pub fn new(sink: W) -> Self {
        Self {
            sink,
            written_bytes: 0,
            deflate: Deflate::new(ZLIB_LEVEL, true, ZLIB_WINDOW_BITS),
            compressed: Vec::new(),
            frame: [SIGNATURE, &[FORMAT_VERSION]].concat(),
        }
    }

    /// Appends the packets as one chunk, in one write.
    pub fn append(&mut self, packets: &[u8]) -> io::Result<()> {
        if packets.len() > MAX_CHUNK_BYTES / 2 {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "an event is larger than 4 MiB",
            ));
        }
        let bound = zlib_rs::compress_bound(packets.len());
        if self.compressed.len() < bound {
            self.compressed = vec![0; bound];
        }
        self.deflate.reset();
        if self
            .deflate
            .compress(packets, &mut self.compressed, DeflateFlush::Finish)
            != Ok(Status::StreamEnd)
        {
            return Err(io::Error::other("compression failed"));
        }
        let compressed = &self.compressed[..self.deflate.total_out() as usize];
        self.frame.nested(TRACE_PACKET, |out| {
            out.bytes(packet::COMPRESSED_PACKETS, compressed)
        });
        let written = self.sink.write_all(&self.frame);
        self.written_bytes += self.frame.len() as u64;
        self.frame.clear();
        written
    }
}

/// Returns the length of the packets. Their buffer grows to the limit only if a chunk needs it.
fn unpack(
    inflate: &mut Inflate,
    compressed: &[u8],
    packets: &mut Vec<u8>,
) -> Result<usize, Damage> {
    for room_bytes in [USUAL_CHUNK_BYTES, MAX_CHUNK_BYTES] {
        if packets.len() < room_bytes {
            *packets = vec![0; room_bytes];
        }
        inflate.reset(true);
        match inflate.decompress(compressed, packets, InflateFlush::Finish) {
            Ok(Status::StreamEnd) => return Ok(inflate.total_out() as usize),
            Ok(_) => {}
            Err(_) => return Err(Damage("it does not decompress, or fails its checksum")),
        }
    }
    Err(Damage("it does not decompress within the limit of 8 MiB"))
}

pub(crate) struct ChunkReader<R> {
    source: BufReader<R>,
    inflate: Inflate,
    ahead: Option<Ahead>,
    frame: Vec<u8>,
    packets: Vec<u8>,
    packets_len: usize,
    chunk_offset: u64,
    next_offset: u64,
    pub was_cut: bool,
}

impl<R: Read> ChunkReader<R> {
    pub fn new(source: R) -> Self {
        Self::of(BufReader::new(source), None)
    }

    pub fn with_second_thread(source: R) -> Self {
        let mut inflate = Inflate::new(true, ZLIB_WINDOW_BITS);
        let unpack = move |compressed: &[u8], packets: &mut Vec<u8>| {
            unpack(&mut inflate, compressed, packets).ok()
        };
        let ahead = Ahead::start(Box::new(unpack));
        Self::of(BufReader::with_capacity(AHEAD_BUFFER_BYTES, source), ahead)
    }

    fn of(source: BufReader<R>, ahead: Option<Ahead>) -> Self {
        Self {
            source,
            ahead,
            inflate: Inflate::new(true, ZLIB_WINDOW_BITS),
            frame: Vec::new(),
            packets: Vec::new(),
            packets_len: 0,
            chunk_offset: 0,
            next_offset: 0,
            was_cut: false,
        }
    }

    #[inline]
    pub fn packets(&self) -> &[u8] {
        &self.packets[..self.packets_len]
    }

    pub fn locate(&self, damage: Damage) -> ReadError {
        ReadError::Corrupt {
            offset: self.chunk_offset,
            what: damage.0,
        }
    }

    /// Moves to the next whole chunk. False if there is none.
    pub fn advance(&mut self) -> Result<bool, ReadError> {
        match self.read_chunk() {
            Err(ReadError::Corrupt { .. }) if self.ends_in_zeros()? => {
                self.was_cut = true;
                Ok(false)
            }
            outcome => outcome,
        }
    }

    /// After a power cut, a file may have its length but not its last blocks.
    fn ends_in_zeros(&mut self) -> io::Result<bool> {
        let mut is_zero = self.frame.iter().rev().take(4).all(|&byte| byte == 0);
        while is_zero && !self.frame.is_empty() {
            self.fill_frame(1 << 16)?;
            is_zero = self.frame.iter().all(|&byte| byte == 0);
        }
        Ok(is_zero)
    }

    fn read_chunk(&mut self) -> Result<bool, ReadError> {
        self.packets_len = 0;
        if self.next_offset == 0 && !self.read_signature()? {
            return Ok(false);
        }
        self.chunk_offset = self.next_offset;
        let Some(length) = self.read_frame_length()? else {
            return Ok(false);
        };
        let whole = self.fill_frame(length)?;
        let mut fields = Fields(&self.frame);
        let compressed = match fields.next() {
            Ok(Some((packet::COMPRESSED_PACKETS, Value::Bytes(bytes))))
                if whole && fields.0.is_empty() =>
            {
                bytes
            }
            Ok(None) | Err(_) if !whole => {
                self.was_cut = true;
                return Ok(false);
            }
            _ => return Err(self.locate(Damage("its two lengths disagree"))),
        };
        let unpacked = (self.ahead.as_mut()).and_then(|it| it.take(compressed, &mut self.packets));
        self.packets_len = unpacked
            .map_or_else(
                || unpack(&mut self.inflate, compressed, &mut self.packets),
                Ok,
            )
            .map_err(|damage| self.locate(damage))?;
        if let Some(ahead) = &mut self.ahead
            && let Ok(Some(frame)) = Fields(self.source.buffer()).bytes_if(TRACE_PACKET)
            && let Ok(Some(compressed)) = Fields(frame).bytes_if(packet::COMPRESSED_PACKETS)
        {
            ahead.begin(compressed);
        }
        Ok(true)
    }

    /// Reads that many bytes. False if the file ends first.
    fn fill_frame(&mut self, length: usize) -> io::Result<bool> {
        self.frame.clear();
        let got = (&mut self.source)
            .take(length as u64)
            .read_to_end(&mut self.frame)?;
        self.next_offset += got as u64;
        Ok(got == length)
    }

    fn read_signature(&mut self) -> Result<bool, ReadError> {
        let whole = self.fill_frame(SIGNATURE.len() + 1)?;
        if !self.frame.is_empty() && !is_trace(&self.frame) {
            return Err(ReadError::NotATrace);
        }
        self.was_cut = !whole;
        match self.frame.get(SIGNATURE.len()) {
            Some(&found) if found > FORMAT_VERSION => Err(ReadError::NewerFormat { found }),
            Some(0) => Err(ReadError::NotATrace),
            _ => Ok(whole),
        }
    }

    fn read_frame_length(&mut self) -> Result<Option<usize>, ReadError> {
        if !self.fill_frame(1)? {
            return Ok(None);
        }
        if self.frame[0] != SIGNATURE[0] {
            return Err(self.locate(Damage("it does not begin as a packet")));
        }
        let mut length = 0;
        for shift in [0, 7, 14, 21] {
            if !self.fill_frame(1)? {
                self.was_cut = true;
                return Ok(None);
            }
            length |= usize::from(self.frame[0] & 0x7f) << shift;
            if self.frame[0] < 0x80 && length <= MAX_CHUNK_BYTES {
                return Ok(Some(length));
            }
        }
        Err(self.locate(Damage("it claims more than the limit of 8 MiB")))
    }
}
