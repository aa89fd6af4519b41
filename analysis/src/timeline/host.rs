//! What each thread did lately: its ops, its calls of HIP, and samples of its stack.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::ordered::Ordered;

/// How far past a moment the slices around it are sought.
const MAX_LOOK_AHEAD: usize = 256;

/// What a thread was in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Label {
    /// By the first class with its name.
    Op(u32),
    HipCall(u32),
    /// A call that launches work. Only a replay tells it from the op around it.
    Launch,
    Outside,
    /// Its slices had to be dropped before the gap was known.
    Forgotten,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slice {
    pub start_ns: u64,
    pub end_ns: u64,
    pub label: Label,
}

impl Slice {
    /// An inner slice comes before the one around it.
    #[inline]
    pub fn order(&self) -> (u64, Reverse<u64>) {
        (self.end_ns, Reverse(self.start_ns))
    }
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub time_ns: u64,
    pub function: u32,
    pub period_ns: u32,
}

#[derive(Default)]
pub struct History {
    pub slices: Ordered<Slice>,
    pub samples: Ordered<Sample>,
    /// The end of the last slice that was dropped.
    pub forgotten_until_ns: u64,
}

impl History {
    /// The slices that overlap this time, inner ones first.
    pub fn around(&self, from_ns: u64, to_ns: u64) -> impl Iterator<Item = &Slice> {
        let [first, after] =
            [from_ns, to_ns].map(|ns| self.slices.place_after(|slice| slice.end_ns <= ns));
        let until = (after.max(first) + MAX_LOOK_AHEAD).min(self.slices.end());
        (self.slices.range(first..until)).filter(move |slice| slice.start_ns <= to_ns)
    }
}

#[derive(Default)]
pub struct Host {
    places: HashMap<u32, usize>,
    pub threads: Vec<History>,
    latest: Option<(u32, usize)>,
    /// Of the slices and samples of all threads.
    pub len: usize,
}

impl Host {
    #[inline]
    pub fn place_of(&mut self, tid: u32) -> usize {
        match self.latest {
            Some((latest, place)) if latest == tid => place,
            _ => {
                let place = *self.places.entry(tid).or_insert(self.threads.len());
                if place == self.threads.len() {
                    self.threads.push(History::default());
                }
                self.latest = Some((tid, place));
                place
            }
        }
    }

    pub fn thread(&self, tid: u32) -> Option<&History> {
        Some(&self.threads[*self.places.get(&tid)?])
    }

    #[inline]
    pub fn add_slice(&mut self, tid: u32, slice: Slice) {
        let place = self.place_of(tid);
        self.threads[place].slices.push(slice, Slice::order);
        self.len += 1;
    }

    pub fn add_sample(&mut self, tid: u32, sample: Sample) {
        let place = self.place_of(tid);
        (self.threads[place].samples).push(sample, |it| it.time_ns);
        self.len += 1;
    }

    pub fn sort(&mut self) {
        for thread in &mut self.threads {
            thread.slices.fix(usize::MAX, Slice::order);
            thread.samples.fix(0, |it| it.time_ns);
        }
    }

    /// A time before which about half of what is held has ended.
    pub fn middle_ns(&self) -> u64 {
        let sparse = self.threads.iter().flat_map(|it| {
            let slices = it.slices.range(it.slices.first()..it.slices.end());
            let samples = it.samples.range(it.samples.first()..it.samples.end());
            (slices.map(|it| it.end_ns)).chain(samples.map(|it| it.time_ns))
        });
        super::distribution::median(sparse.step_by(64)).unwrap_or(u64::MAX)
    }

    pub fn forget_until(&mut self, time_ns: u64) {
        self.len = 0;
        for thread in &mut self.threads {
            let (slices, samples) = (&mut thread.slices, &mut thread.samples);
            let until = slices.place_after(|slice| slice.end_ns <= time_ns);
            if let Some(last) = until.checked_sub(1).and_then(|last| slices.get(last)) {
                thread.forgotten_until_ns = last.end_ns;
            }
            slices.fix(slices.end() - until, Slice::order);
            drop(slices.drain(until));
            drop(samples.drain(samples.place_after(|sample| sample.time_ns <= time_ns)));
            self.len += slices.len() + samples.len();
            slices.release_if_empty();
            samples.release_if_empty();
        }
    }
}
