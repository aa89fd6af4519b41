//! A thread's ranges that were started and not stopped. They need not nest.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::HashMap;

use super::open_op::OpenOp;
use super::parents::Parent;
use crate::app::label;

/// What the ranges whose names differ only in their digits have in common.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Family(u64);

impl Family {
    pub fn of(label: &[u64]) -> Self {
        let mut name = label::decode(label).0;
        name.retain(|character| !character.is_ascii_digit());
        Self(foldhash::fast::FixedState::default().hash_one(name))
    }
}

#[derive(Default)]
pub struct StartedRanges {
    by_begin_ns: BTreeMap<u64, OpenOp>,
    by_number: HashMap<u32, (u64, Family)>,
    /// The parent of a family's open ranges, and their count.
    families: HashMap<Family, (Parent, usize)>,
}

impl StartedRanges {
    /// The parent of a range that is about to be [added](Self::add). While one of its family is
    /// open, the two overlap as requests do, and neither lies within the other.
    pub fn join_family(&mut self, family: Family, around: Parent) -> Parent {
        let (parent, count) = self.families.entry(family).or_insert((around, 0));
        *count += 1;
        *parent
    }

    pub fn add(&mut self, range: OpenOp, family: Family) {
        (self.by_number).insert(range.header.number(), (range.begin_ns, family));
        self.by_begin_ns.insert(range.begin_ns, range);
    }

    pub fn remove(&mut self, number: u32) -> Option<OpenOp> {
        let (begin_ns, family) = self.by_number.remove(&number)?;
        match self.families.get_mut(&family) {
            Some((_, count @ 2..)) => *count -= 1,
            _ => _ = self.families.remove(&family),
        }
        self.by_begin_ns.remove(&begin_ns)
    }

    #[inline]
    pub fn latest(&mut self) -> Option<&mut OpenOp> {
        self.by_begin_ns.values_mut().next_back()
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = OpenOp> + use<> {
        std::mem::take(self).by_begin_ns.into_values()
    }
}
