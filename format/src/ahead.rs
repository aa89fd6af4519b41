//! Decompresses the next chunk on a second thread, while the current one is decoded.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

/// Fills its second argument from its first, and returns the length.
pub type Unpack = Box<dyn FnMut(&[u8], &mut Vec<u8>) -> Option<usize> + Send>;

#[derive(Default)]
struct Job {
    compressed: Vec<u8>,
    packets: Vec<u8>,
    /// `None` if it did not decompress.
    packets_len: Option<usize>,
}

/// The thread ends when this is dropped.
pub struct Ahead {
    jobs: SyncSender<Job>,
    done: Receiver<Job>,
    /// `None` while the thread has it.
    idle: Option<Job>,
}

impl Ahead {
    /// `None` if no thread can be started.
    pub fn start(mut unpack: Unpack) -> Option<Self> {
        let ((jobs, waiting), (finished, done)) = (sync_channel::<Job>(1), sync_channel(1));
        let work = move || {
            for mut job in waiting {
                job.packets_len = unpack(&job.compressed, &mut job.packets);
                _ = finished.send(job);
            }
        };
        std::thread::Builder::new().spawn(work).ok()?;
        let idle = Some(Job::default());
        Some(Self { jobs, done, idle })
    }

    pub fn begin(&mut self, compressed: &[u8]) {
        if let Some(mut job) = self.idle.take() {
            compressed.clone_into(&mut job.compressed);
            _ = self.jobs.send(job);
        }
    }

    /// If these bytes were begun and did decompress, swaps `packets` for theirs and gives the length.
    pub fn take(&mut self, compressed: &[u8], packets: &mut Vec<u8>) -> Option<usize> {
        if self.idle.is_some() {
            return None;
        }
        let job = self.idle.insert(self.done.recv().ok()?);
        let length = job.packets_len.filter(|_| job.compressed == compressed)?;
        std::mem::swap(packets, &mut job.packets);
        Some(length)
    }
}
