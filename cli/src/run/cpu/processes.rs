//! Follows the program's threads, forks and execs, and spools the stack of each sample.

use foldhash::HashMap;

use super::address_space::{AddressSpace, Walker};
use super::frames::{Frames, Role};
use super::records::{Record, Sample, What};
use super::spool::{Entry, Spool, Spooled};

/// Later threads have no name in Perfetto, unless they have ops.
const MAX_NAMED_THREADS: usize = 1 << 16;

struct Process {
    space: AddressSpace,
    /// The names of those that live.
    threads: HashMap<u32, String>,
    /// How many losses there had been when its mappings were last known to be whole.
    losses_seen: u64,
}

pub struct Processes {
    living: HashMap<u32, Process>,
    walker: Walker,
    spool: Spool,
    thread_names: HashMap<u32, String>,
    losses: u64,
    /// Samples that came after the tree of frames was full.
    unplaced: u64,
    removes_python_maps: bool,
}

/// What a run's sampling gave.
pub struct Sampled {
    pub spooled: Spooled,
    pub frames: Frames,
    pub thread_names: HashMap<u32, String>,
    pub warnings: Vec<String>,
}

impl Process {
    fn new(space: AddressSpace, losses_seen: u64) -> Self {
        Self {
            space,
            threads: HashMap::default(),
            losses_seen,
        }
    }
}

impl Processes {
    pub fn new(spool: Spool, removes_python_maps: bool) -> Self {
        Self {
            living: HashMap::default(),
            walker: Walker::new(),
            spool,
            thread_names: HashMap::default(),
            losses: 0,
            unplaced: 0,
            removes_python_maps,
        }
    }

    fn process(&mut self, pid: u32) -> &mut Process {
        let unseen = || Process::new(AddressSpace::new(pid), 0);
        self.living.entry(pid).or_insert_with(unseen)
    }

    pub fn take(
        &mut self,
        Record {
            time_ns,
            pid,
            tid,
            what,
        }: Record,
    ) {
        let entry = |node| Entry {
            time_ns,
            pid,
            tid,
            node,
        };
        match what {
            What::Sample(_) if self.walker.frames.is_full() => self.unplaced += 1,
            What::Sample(sample) => {
                let node = self.node_of(pid, tid, &sample);
                self.spool.push(entry(node));
            }
            What::Mapped(code) => self.process(pid).space.map(code),
            What::Started {
                parent_pid,
                parent_tid,
            } => {
                let parent = self.process(parent_pid);
                let name = parent.threads.get(&parent_tid).cloned().unwrap_or_default();
                if parent_pid != pid {
                    let child = Process::new(parent.space.forked(pid), parent.losses_seen);
                    self.living.insert(pid, child);
                    self.spool.push(entry(None));
                }
                self.process(pid).threads.insert(tid, name);
            }
            What::Named { name, is_exec } => {
                if is_exec {
                    (self.living).insert(pid, Process::new(AddressSpace::new(pid), self.losses));
                    self.spool.push(entry(None));
                }
                self.process(pid).threads.insert(tid, name);
            }
            What::Ended => {
                let threads = &mut self.process(pid).threads;
                threads.remove(&tid);
                if threads.is_empty() {
                    self.forget(pid);
                }
            }
            What::Lost(_) => self.losses += 1,
            What::Throttled => {}
        }
    }

    fn node_of(&mut self, pid: u32, tid: u32, sample: &Sample) -> Option<u32> {
        self.process(pid);
        let process = self.living.get_mut(&pid)?;
        let name = process.threads.entry(tid).or_default();
        if self.thread_names.len() < MAX_NAMED_THREADS && !name.is_empty() {
            self.thread_names.entry(tid).or_default().clone_from(name);
        }
        let mut walk = process.space.walk(sample, &mut self.walker);
        if walk.met_unknown_code && process.losses_seen != self.losses {
            process.losses_seen = self.losses;
            process.space.reread();
            walk = process.space.walk(sample, &mut self.walker);
        }
        let mut stack = walk.stack;
        if stack.is_empty() {
            stack.push(self.walker.frames.function("", "[unknown]", Role::Native));
        }
        self.walker.frames.node(&stack)
    }

    fn forget(&mut self, pid: u32) {
        if let Some(process) = self.living.remove(&pid)
            && self.removes_python_maps
        {
            process.space.remove_python_map(self.walker.run_start);
        }
    }

    pub fn finish(mut self) -> Sampled {
        for pid in Vec::from_iter(self.living.keys().copied()) {
            self.forget(pid);
        }
        let (frames, unplaced) = (self.walker.frames, self.unplaced);
        let (spooled, of_spool) = self.spool.finish();
        let of_tree = (frames.cut_stacks + unplaced > 0).then(|| {
            format!(
                "this run had too many different stacks, so {} samples lost their callers and \
                 {unplaced} were lost: sample a shorter run",
                frames.cut_stacks
            )
        });
        Sampled {
            spooled,
            frames,
            thread_names: self.thread_names,
            warnings: of_spool.into_iter().chain(of_tree).collect(),
        }
    }
}
