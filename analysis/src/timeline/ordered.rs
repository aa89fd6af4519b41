//! A queue that sorts what comes nearly in order, at little more than the cost of appending it.

use std::collections::VecDeque;

/// Where items need more moves than this in the mean, the rest is left for a whole sort.
const MOVES_PER_ITEM: usize = 4;

/// Items have places that count from the first that was ever pushed. Those before the place
/// `fixed` never move again.
pub struct Ordered<T> {
    items: VecDeque<T>,
    dropped: usize,
    fixed: usize,
    moves_left: usize,
    needs_sort: bool,
}

impl<T> Default for Ordered<T> {
    fn default() -> Self {
        Self {
            items: VecDeque::new(),
            dropped: 0,
            fixed: 0,
            moves_left: 0,
            needs_sort: false,
        }
    }
}

impl<T: Copy> Ordered<T> {
    /// Items with equal keys keep the order in which they came.
    #[inline(always)]
    pub fn push<K: Ord>(&mut self, item: T, key: impl Fn(&T) -> K) {
        let is_in_order = self.items.back().is_none_or(|last| key(last) <= key(&item));
        self.items.push_back(item);
        self.moves_left += MOVES_PER_ITEM;
        if !is_in_order {
            self.move_last_back(key);
        }
    }

    fn move_last_back<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        let (mut at, floor) = (self.items.len() - 1, self.fixed - self.dropped);
        let item = self.items[at];
        while at > floor && key(&self.items[at - 1]) > key(&item) {
            if self.moves_left == 0 {
                self.needs_sort = true;
                break;
            }
            self.moves_left -= 1;
            self.items[at] = self.items[at - 1];
            at -= 1;
        }
        self.items[at] = item;
    }

    /// Sorts what is not fixed, and fixes all but the last `held` of it.
    pub fn fix<K: Ord>(&mut self, held: usize, key: impl Fn(&T) -> K) {
        if std::mem::take(&mut self.needs_sort) {
            self.items.make_contiguous()[self.fixed - self.dropped..].sort_by_key(key);
        }
        self.fixed = self.fixed.max(self.end().saturating_sub(held));
    }

    /// The place of the oldest item that is still here.
    pub fn first(&self) -> usize {
        self.dropped
    }

    pub fn fixed(&self) -> usize {
        self.fixed
    }

    pub fn end(&self) -> usize {
        self.dropped + self.items.len()
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    #[inline]
    pub fn get(&self, place: usize) -> Option<&T> {
        self.items.get(place.checked_sub(self.dropped)?)
    }

    /// # Panics
    /// If a place has been dropped.
    #[inline]
    pub fn range(&self, places: std::ops::Range<usize>) -> impl Iterator<Item = &T> + Clone {
        (self.items).range(places.start - self.dropped..places.end - self.dropped)
    }

    /// The place of the first item for which `is_before` is false.
    pub fn place_after(&self, is_before: impl FnMut(&T) -> bool) -> usize {
        self.dropped + self.items.partition_point(is_before)
    }

    /// For one of many queues that are each busy for a while.
    pub fn release_if_empty(&mut self) {
        if self.items.is_empty() {
            self.items = VecDeque::new();
        }
    }

    /// Removes the fixed items before this place.
    pub fn drain(&mut self, until: usize) -> impl Iterator<Item = T> {
        let count = until.min(self.fixed).saturating_sub(self.dropped);
        self.dropped += count;
        self.items.drain(..count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_and_far_stragglers_are_sorted_and_ties_keep_their_order() {
        for stride in [2, 7, 1000] {
            let mut queue = Ordered::default();
            let items = (0..3000).map(|n| ((n / stride * stride + stride - n % stride) / 2, n));
            let mut expected = Vec::from_iter(items.clone());
            expected.sort();
            items.for_each(|item| queue.push(item, |item| item.0));
            queue.fix(0, |item| item.0);
            assert_eq!(Vec::from_iter(queue.drain(usize::MAX)), expected);
        }
    }
}
