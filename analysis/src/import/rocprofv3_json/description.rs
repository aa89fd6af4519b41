//! The first pass: all that a process's dispatches refer to. It may come in any order.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use foldhash::HashMap;
use rooftrace_format::{Gpu, Process};

use super::records::{ApiCall, Copy, Counters, Dispatch, Metadata};
use super::walk::Record;
use crate::import::host_calls::{CallList, HostCalls};
use crate::import::markers::{Call, Markers, Ranges};
use crate::import::sample::Sample;
use crate::import::text::Lenient;

const MAX_PROCESSES: usize = 1 << 16;

#[derive(Default)]
pub struct Descriptions {
    pub finished: Vec<Description>,
    current: Description,
}

#[derive(Default)]
pub struct Description {
    metadata: Metadata,
    lookup: Lookup,
    counter_names: HashMap<u64, String>,
    /// Each with the sums of its counters' instances, by their ids.
    replays: Vec<(Dispatch, Vec<(u64, f64)>)>,
    messages: HashMap<u64, String>,
    /// The list of messages has ended, and was empty.
    has_no_ranges: bool,
    ranges: Vec<Call>,
    api_calls: Vec<Call>,
    /// By kind and operation.
    functions: Vec<Vec<Lenient>>,
    /// Those that came before the names of their functions.
    unnamed_calls: Vec<ApiCall>,
    host_calls: CallList,
}

#[derive(Default)]
pub struct Lookup {
    pub gpus: HashMap<u64, Gpu>,
    pub kernels: HashMap<u64, (String, [u32; 3])>,
    /// By dispatch id. The sample is taken when its dispatch is given.
    pub counted: BTreeMap<u64, (Dispatch, Option<Sample>)>,
    /// Those not yet given. The first to begin is last.
    pub copies: Vec<Copy>,
}

impl Descriptions {
    pub fn add(&mut self, record: Record) -> Result<()> {
        let this = &mut self.current;
        match record {
            Record::Metadata(metadata) => this.metadata = metadata,
            Record::Agent(agent) if agent.is_gpu() => {
                let gpus = &mut this.lookup.gpus;
                gpus.insert(agent.id.handle, agent.gpu(gpus.len() as u32));
            }
            Record::Symbol(symbol) => {
                (this.lookup.kernels).insert(symbol.kernel_id, symbol.into_name_and_registers());
            }
            Record::CounterName(counter) => {
                (this.counter_names).insert(counter.id.handle, counter.name.0);
            }
            Record::Counters(counters) => this.replays.push((counters.dispatch(), sums(&counters))),
            Record::Message(message) => _ = this.messages.insert(message.key, message.value.0),
            Record::EndOfMessages => this.has_no_ranges = this.messages.is_empty(),
            Record::Range(range) => this.ranges.push(range.call()),
            Record::Functions(names) => this.functions.push(names.operations),
            Record::ApiCall(call) => {
                if !this.has_no_ranges {
                    this.api_calls.push(call.call());
                }
                match this.functions.is_empty() {
                    true => this.unnamed_calls.push(call),
                    false => this.add_host_call(&call),
                }
            }
            Record::Copy(copy) => this.lookup.copies.push(copy),
            Record::EndOfProcess if self.finished.len() == MAX_PROCESSES => {
                bail!("the file lists more than {MAX_PROCESSES} processes; rocprofv3 writes one")
            }
            Record::EndOfProcess => self.finished.push(std::mem::take(this)),
            _ => {}
        }
        Ok(())
    }
}

fn sums(counters: &Counters) -> Vec<(u64, f64)> {
    let mut sums = BTreeMap::new();
    for instance in &counters.records {
        *sums.entry(instance.counter_id.handle).or_default() += instance.value;
    }
    Vec::from_iter(sums)
}

impl Description {
    fn add_host_call(&mut self, call: &ApiCall) {
        if let (Some(kind), Some(operation)) = (call.kind, call.operation)
            && let Some(names) = self.functions.get(kind as usize)
            && let Some(function) = names.get(operation as usize)
        {
            self.host_calls.add(&function.0, call.call());
        }
    }

    pub fn finish(mut self) -> (Process, Markers, HostCalls, Lookup) {
        for call in std::mem::take(&mut self.unnamed_calls) {
            self.add_host_call(&call);
        }
        (self.lookup.copies).sort_by_key(|copy| std::cmp::Reverse(copy.start_timestamp));
        for (dispatch, sums) in self.replays {
            let mut replay = Sample::default();
            for (id, sum) in sums {
                if let Some(name) = self.counter_names.get(&id) {
                    replay.add_instance(name, sum);
                }
            }
            let entry = (self.lookup.counted).entry(dispatch.dispatch_info.dispatch_id);
            let (_, sample) = entry.or_insert((dispatch, None));
            sample.get_or_insert_default().add_replay(replay);
        }
        let mut ranges = Ranges::default();
        for range in self.ranges {
            // Calls that pause the profiler or name a thread have none.
            if let Some(message) = self.messages.get(&range.id.correlation) {
                ranges.add(message, range);
            }
        }
        let mut markers = ranges.nest();
        (self.api_calls.into_iter()).for_each(|call| markers.place(call));
        let words = self.metadata.command.into_iter().map(|word| word.0);
        let process = Process {
            pid: self.metadata.pid,
            host: self.metadata.node.hostname.0,
            program: Vec::from_iter(words).join(" "),
            start_ns: self.metadata.init_time,
            producer: "rocprofv3".into(),
            ..Process::default()
        };
        (process, markers, self.host_calls.finish(), self.lookup)
    }
}
