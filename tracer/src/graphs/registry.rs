//! The plan that each graph and executable graph stands for.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use foldhash::HashMap;

use super::plan::Plan;
use crate::app::thread;
use crate::os::lock;
use crate::process;

/// Changes whenever a key gets another plan.
static VERSION: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Graph(usize),
    Executable(usize),
    /// A capture that the engine marked, by its plan's id.
    Marked(u64),
}

#[derive(Default)]
pub struct Registry {
    id_of_key: HashMap<Key, u64>,
    /// With the number of keys that name each.
    plans: HashMap<u64, (Arc<Plan>, usize)>,
    /// Plans without a key, which replays that are still queued may name.
    retired: Vec<u64>,
    last_id: u64,
}

impl Registry {
    /// Returns the plan's id, which is never 0.
    pub fn add(&mut self, plan: Plan, key: impl FnOnce(u64) -> Key) -> u64 {
        self.last_id += 1;
        self.plans.insert(self.last_id, (Arc::new(plan), 0));
        self.assign(key(self.last_id), Some(self.last_id));
        self.last_id
    }

    pub fn copy(&mut self, from: Key, to: Key) {
        self.assign(to, self.id_of_key.get(&from).copied());
    }

    pub fn assign(&mut self, key: Key, id: Option<u64>) {
        if let Some((_, users)) = id.and_then(|id| self.plans.get_mut(&id)) {
            *users += 1;
        }
        let previous = match id {
            Some(id) => self.id_of_key.insert(key, id),
            None => self.id_of_key.remove(&key),
        };
        if let Some(id) = previous
            && let Some((_, users)) = self.plans.get_mut(&id)
        {
            *users -= 1;
            if *users == 0 && process::is_collecting() {
                self.retired.push(id);
            } else if *users == 0 {
                self.plans.remove(&id);
            }
        }
        VERSION.fetch_add(1, Release);
    }

    pub fn plan(&self, id: u64) -> Option<Arc<Plan>> {
        Some(self.plans.get(&id)?.0.clone())
    }

    /// The collector may [`remove`](Self::remove) these after it has next drained the lanes.
    pub fn take_retired(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.retired)
    }

    pub fn remove(&mut self, id: u64) {
        self.plans.remove(&id);
    }
}

/// A thread's copy of what it has looked up, so that a warm replay takes no lock.
#[derive(Default)]
pub struct PlanCache {
    version: u64,
    id_of_executable: HashMap<usize, u64>,
}

/// 0 if the graph was not captured.
pub fn plan_id(executable: usize) -> u64 {
    thread::with(|thread| {
        let mut cache = thread.plans.take().unwrap_or_default();
        let version = VERSION.load(Acquire);
        if std::mem::replace(&mut cache.version, version) != version {
            cache.id_of_executable.clear();
        }
        let id = *cache.id_of_executable.entry(executable).or_insert_with(|| {
            let registry = lock(&process::shared().plans);
            let id = registry.id_of_key.get(&Key::Executable(executable));
            id.copied().unwrap_or(0)
        });
        thread.plans.set(Some(cache));
        id
    })
}
