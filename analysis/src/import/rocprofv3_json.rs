//! Streams the JSON file of rocprofv3 as the events of its processes.
//!
//! The ranges and counters of a dispatch lie elsewhere in the file, and may follow it. So a first
//! pass gathers all that describes dispatches, and the copies that lie between them. A second
//! streams the dispatches.

mod description;
mod guard;
mod records;
mod walk;

use std::path::Path;

use anyhow::{Result, bail};

use super::emitter::Emitter;
use super::names::prefix;
use super::preview::Preview;
use super::progress::Progress;
use super::visit::Visit;
use description::{Description, Descriptions, Lookup};
use records::Dispatch;
use walk::{Record, Wanted, walk};

/// `head` is the start of a file's text.
pub fn is_recognised(head: &[u8]) -> bool {
    let members = head.trim_ascii_start().strip_prefix(b"{");
    members.is_some_and(|rest| (rest.trim_ascii_start()).starts_with(b"\"rocprofiler-sdk-tool\""))
}

/// Takes a whole pass. Faults are left for the real read to report.
pub fn preview(path: &Path) -> Preview {
    let mut preview = Preview::default();
    _ = walk(path, Wanted::Preview, &Progress::silent(), &mut |record| {
        let dispatch = match record {
            Record::Dispatch(dispatch) => dispatch,
            Record::Counters(counters) => {
                preview.counted = true;
                counters.dispatch()
            }
            _ => return Ok(()),
        };
        preview.tid.get_or_insert(dispatch.thread_id.into());
        preview.cover((dispatch.start_timestamp, dispatch.end_timestamp));
        Ok(())
    });
    preview
}

pub fn read(path: &Path, progress: &Progress<'_>, visit: &mut Visit<'_>) -> Result<()> {
    let mut descriptions = Descriptions::default();
    let halved = progress.halved();
    walk(path, Wanted::Descriptions, &halved, &mut |record| {
        descriptions.add(record)
    })?;
    let mut coming = descriptions.finished.into_iter();
    let (mut current, mut dispatches) = (None, 0);
    // An emitter borrows `visit`, and passes it on to the next one when its process ends.
    let mut idle = Some(visit);
    walk(path, Wanted::Work, &halved, &mut |record| {
        if let Some(visit) = idle.take() {
            let Some(description) = coming.next() else {
                bail!("{} changed while it was being read", path.display());
            };
            current = Some(ProcessReader::begin(description, path, visit)?);
        }
        match (record, &mut current) {
            (Record::Dispatch(dispatch), Some(reader)) => reader.traced(&dispatch)?,
            (Record::EndOfProcess, _) => {
                if let Some(mut reader) = current.take() {
                    reader.add_untraced()?;
                    reader.copies_until(u64::MAX)?;
                    dispatches += reader.emitter.dispatches();
                    idle = Some(reader.emitter.end_and_release()?);
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    if dispatches == 0 {
        bail!(
            "{} holds no dispatches; run rocprofv3 with --kernel-trace",
            path.display()
        );
    }
    Ok(())
}

struct ProcessReader<'a, 'v> {
    emitter: Emitter<'a, 'v>,
    lookup: Lookup,
}

impl<'a, 'v> ProcessReader<'a, 'v> {
    fn begin(description: Description, path: &Path, visit: &'a mut Visit<'v>) -> Result<Self> {
        let (mut process, markers, calls, lookup) = description.finish();
        process.run_id = prefix(path);
        Ok(Self {
            emitter: Emitter::begin(&process, markers, calls, visit)?,
            lookup,
        })
    }

    fn traced(&mut self, dispatch: &Dispatch) -> Result<()> {
        let counted = (self.lookup.counted).get_mut(&dispatch.dispatch_info.dispatch_id);
        let values = match counted.map(|(_, sample)| sample.take()) {
            // It is a replay of a dispatch that was given already.
            Some(None) => return Ok(()),
            sample => sample.flatten().map(|sample| sample.into_values()),
        };
        self.dispatch(dispatch, values)
    }

    /// Without `--kernel-trace`, only its counters tell of a dispatch.
    fn add_untraced(&mut self) -> Result<()> {
        for (dispatch, sample) in std::mem::take(&mut self.lookup.counted).into_values() {
            if let Some(sample) = sample {
                self.dispatch(&dispatch, Some(sample.into_values()))?;
            }
        }
        Ok(())
    }

    fn dispatch(&mut self, dispatch: &Dispatch, values: Option<Vec<(String, f64)>>) -> Result<()> {
        let info = &dispatch.dispatch_info;
        let kernel = match self.lookup.kernels.get(&info.kernel_id) {
            Some((name, registers)) => self.emitter.kernel(name, *registers)?,
            None => (self.emitter).kernel(&format!("kernel {}", info.kernel_id), [0; 3])?,
        };
        let gpu = (self.emitter).agent(info.agent_id.handle, &self.lookup.gpus)?;
        let launch = dispatch.launch(gpu, kernel);
        if launch.interval.duration_ns().is_some() {
            self.copies_until(launch.interval.start_ns)?;
        }
        self.emitter.note_id(info.dispatch_id);
        self.emitter.dispatch(&launch, values)
    }

    fn copies_until(&mut self, time_ns: u64) -> Result<()> {
        while let Some(copy) = (self.lookup.copies).pop_if(|it| it.start_timestamp <= time_ns) {
            let agents = [copy.src_agent_id.handle, copy.dst_agent_id.handle];
            if let Some(mut event) = self.emitter.copy_between(agents, &self.lookup.gpus)? {
                (event.interval, event.bytes) = (copy.interval(), copy.bytes);
                self.emitter.copy("", copy.caller(), event)?;
            }
        }
        Ok(())
    }
}
