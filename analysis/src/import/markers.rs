//! Nests ROCTx ranges, and finds the range in which a dispatch was launched.
//!
//! A dispatch carries the correlation id of the innermost traced call on its thread. That is
//! either a range itself, or an API call whose time on that thread places it in one. The time
//! at which a kernel ran says nothing, and is never used.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use rooftrace_format::OpRole;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallId {
    /// Tells apart the processes of a file that has several.
    pub process: u64,
    pub correlation: u64,
}

impl CallId {
    /// In a file that has only one process, or keeps its processes apart.
    pub fn of(correlation: u64) -> Self {
        Self {
            process: 0,
            correlation,
        }
    }
}

/// A range, or a call of an API.
#[derive(Clone, Copy)]
pub struct Call {
    pub id: CallId,
    pub tid: u32,
    pub start_ns: u64,
    pub end_ns: u64,
}

pub struct Range {
    pub tid: u32,
    /// It is given once the ranges become ops.
    pub class: u32,
    pub role: OpRole,
    /// Its place among the distinct messages.
    pub message: usize,
    pub start_ns: u64,
    pub end_ns: u64,
    /// The latest earlier range of its thread that ends after it.
    parent: Option<usize>,
    /// An ancestor, chosen so that a search for any other takes a logarithmic number of steps.
    shortcut: usize,
    depth: usize,
    /// It overlaps another without nesting, so neither is the innermost.
    pub crossed: bool,
}

#[derive(Default)]
pub struct Ranges {
    messages: HashMap<Box<str>, usize>,
    calls: Vec<(Call, u32, OpRole)>,
}

impl Ranges {
    pub fn add(&mut self, message: &str, call: Call) {
        self.add_in_role(message, call, OpRole::Call);
    }

    pub fn add_in_role(&mut self, message: &str, call: Call, role: OpRole) {
        // What takes no time is a mark, not a range.
        if call.end_ns <= call.start_ns || message.is_empty() {
            return;
        }
        let place = self.messages.get(message).copied().unwrap_or_else(|| {
            let place = self.messages.len();
            self.messages.insert(message.into(), place);
            place
        });
        self.calls.push((call, place as u32, role));
    }

    pub fn nest(mut self) -> Markers {
        let order = |call: &Call| {
            (
                call.tid,
                call.start_ns,
                u64::MAX - call.end_ns,
                call.id.correlation,
            )
        };
        self.calls.sort_by_key(|(call, ..)| order(call));
        let mut messages = Vec::from_iter(self.messages);
        messages.sort_unstable_by_key(|&(_, place)| place);
        let mut markers = Markers {
            messages: messages.into_iter().map(|(text, _)| text).collect(),
            ..Markers::default()
        };
        let mut open = OpenRanges::default();
        for (call, message, role) in self.calls {
            let ranges = &mut markers.ranges;
            markers.links.insert(call.id, ranges.len());
            ranges.push(Range {
                tid: call.tid,
                class: 0,
                role,
                message: message as usize,
                start_ns: call.start_ns,
                end_ns: call.end_ns,
                parent: None,
                shortcut: ranges.len(),
                depth: 0,
                crossed: false,
            });
            open.add_last(ranges);
        }
        markers
    }
}

/// The ranges of one thread that have begun and not ended.
#[derive(Default)]
struct OpenRanges {
    tid: u32,
    ends_ns: BinaryHeap<Reverse<u64>>,
    /// Those that have crossed none so far, which nest. The innermost is last.
    uncrossed: Vec<usize>,
    /// The latest range and its ancestors.
    lineage: Vec<usize>,
}

impl OpenRanges {
    fn add_last(&mut self, ranges: &mut [Range]) {
        let place = ranges.len() - 1;
        let Range {
            tid,
            start_ns,
            end_ns,
            ..
        } = ranges[place];
        if tid != self.tid {
            *self = Self {
                tid,
                ..Self::default()
            };
        }
        while self.ends_ns.peek().is_some_and(|end| end.0 <= start_ns) {
            self.ends_ns.pop();
        }
        while let Some(outer) = self.uncrossed.pop_if(|it| ranges[*it].end_ns < end_ns) {
            ranges[outer].crossed = ranges[outer].end_ns > start_ns;
        }
        match self.ends_ns.peek().is_some_and(|end| end.0 < end_ns) {
            true => ranges[place].crossed = true,
            false => self.uncrossed.push(place),
        }
        self.ends_ns.push(Reverse(end_ns));

        while (self.lineage.pop_if(|it| ranges[*it].end_ns <= end_ns)).is_some() {}
        if let Some(&parent) = self.lineage.last() {
            let near = ranges[parent].shortcut;
            let far = ranges[near].shortcut;
            let [parent_depth, near_depth, far_depth] =
                [parent, near, far].map(|it| ranges[it].depth);
            let is_even = parent_depth - near_depth == near_depth - far_depth;
            let range = &mut ranges[place];
            (range.parent, range.depth) = (Some(parent), parent_depth + 1);
            range.shortcut = if is_even { far } else { parent };
        }
        self.lineage.push(place);
    }
}

#[derive(Default)]
pub struct Markers {
    /// Each once.
    pub messages: Vec<Box<str>>,
    /// By thread, then by start.
    pub ranges: Vec<Range>,
    links: HashMap<CallId, usize>,
}

impl Markers {
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// Notes the innermost range around an API call.
    pub fn place(&mut self, call: Call) {
        if let Some(place) = self.innermost(call) {
            self.links.entry(call.id).or_insert(place);
        }
    }

    /// The innermost comes first.
    pub fn ranges_around(&self, call: Call) -> impl Iterator<Item = &Range> {
        let outer = |&place: &usize| self.ranges[place].parent;
        std::iter::successors(self.innermost(call), outer).map(|place| &self.ranges[place])
    }

    fn innermost(&self, call: Call) -> Option<usize> {
        let begun = |range: &Range| (range.tid, range.start_ns) <= (call.tid, call.start_ns);
        let mut candidate = self.ranges.partition_point(begun).checked_sub(1);
        while let Some(place) = candidate.filter(|&place| self.ranges[place].tid == call.tid) {
            if self.ranges[place].end_ns >= call.end_ns {
                return Some(place);
            }
            let Range {
                parent, shortcut, ..
            } = self.ranges[place];
            let is_safe = shortcut != place && self.ranges[shortcut].end_ns < call.end_ns;
            candidate = if is_safe { Some(shortcut) } else { parent };
        }
        None
    }

    pub fn range_of(&self, call: CallId, tid: Option<u32>) -> Option<&Range> {
        let range = &self.ranges[*self.links.get(&call)?];
        (!range.crossed && tid.is_none_or(|tid| tid == range.tid)).then_some(range)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(correlation: u64, start_ns: u64, end_ns: u64) -> Call {
        Call {
            id: CallId::of(correlation),
            tid: 1,
            start_ns,
            end_ns,
        }
    }

    #[test]
    fn crossings_and_innermost_ranges_are_those_of_a_plain_search() {
        let mut state = 7u64;
        let mut random = |below: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
            (state >> 33) % below
        };
        for longest_ns in [5, 20, 200] {
            let mut ranges = Ranges::default();
            for id in 0..60 {
                let start_ns = random(300);
                ranges.add("a", call(id, start_ns, start_ns + 1 + random(longest_ns)));
                ranges.add("b", call(id + 60, 400 + id, 600 - id));
            }
            let mut markers = ranges.nest();
            let spans = Vec::from_iter(markers.ranges.iter().map(|it| (it.start_ns, it.end_ns)));
            let crosses = |a: (u64, u64), b: (u64, u64)| a.0 < b.0 && b.0 < a.1 && a.1 < b.1;
            for (range, &own) in markers.ranges.iter().zip(&spans) {
                let crossed = (spans.iter()).any(|&it| crosses(own, it) || crosses(it, own));
                assert_eq!(range.crossed, crossed, "{own:?}");
            }
            for time_ns in 0..620 {
                let launch = call(1000 + time_ns, time_ns, time_ns + 1);
                markers.place(launch);
                let innermost = (spans.iter()).rposition(|it| it.0 <= time_ns && time_ns < it.1);
                assert_eq!(markers.links.get(&launch.id).copied(), innermost);
            }
        }
    }
}
