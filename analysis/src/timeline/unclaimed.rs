//! Gives pieces of a thread's time to the innermost slice that covers them.
//!
//! Slices come in the order of their ends, so an inner one comes first and takes what it covers.
//! The rest stays on a stack, since the slice around it may come much later.

use std::collections::VecDeque;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece {
    pub start_ns: u64,
    pub end_ns: u64,
    /// Its length, unless it is a sample or several pieces in one.
    pub weight_ns: u64,
    /// For a sample.
    pub function: u32,
}

impl Piece {
    pub fn between(start_ns: u64, end_ns: u64) -> Self {
        Self {
            start_ns,
            end_ns,
            weight_ns: end_ns - start_ns,
            function: 0,
        }
    }

    /// Cuts off and returns the part from `time_ns`, which lies within it.
    #[inline]
    fn split_off(&mut self, time_ns: u64) -> Self {
        let (length_ns, mut weight_ns) = (self.end_ns - self.start_ns, self.end_ns - time_ns);
        if self.weight_ns != length_ns {
            let scaled = u128::from(self.weight_ns) * u128::from(weight_ns);
            weight_ns = (scaled / u128::from(length_ns)) as u64;
        }
        let later = Self {
            start_ns: time_ns,
            weight_ns,
            ..*self
        };
        (self.end_ns, self.weight_ns) = (time_ns, self.weight_ns - weight_ns);
        later
    }
}

#[derive(Default)]
pub struct Unclaimed {
    /// After the end of the latest slice.
    coming: VecDeque<Piece>,
    passed: Vec<Piece>,
}

impl Unclaimed {
    /// Pieces come in order, and do not overlap.
    #[inline]
    pub fn push(&mut self, piece: Piece) {
        self.coming.push_back(piece);
    }

    pub fn is_empty(&self) -> bool {
        self.coming.is_empty() && self.passed.is_empty()
    }

    #[inline]
    pub fn claim(&mut self, start_ns: u64, end_ns: u64, mut take: impl FnMut(Piece)) {
        while let Some(next) = self.coming.front_mut().filter(|it| it.start_ns < end_ns) {
            if next.end_ns <= end_ns {
                self.passed.extend(self.coming.pop_front());
            } else {
                let later = next.split_off(end_ns);
                self.passed.push(std::mem::replace(next, later));
            }
        }
        let is_covered = |it: &&mut Piece| it.end_ns > start_ns && it.end_ns <= end_ns;
        while let Some(last) = self.passed.last_mut().filter(is_covered) {
            if last.start_ns < start_ns {
                return take(last.split_off(start_ns));
            }
            take(*last);
            self.passed.pop();
        }
    }

    /// Call it when every slice that ends before the last piece does has come.
    pub fn pass_all(&mut self) -> &mut Vec<Piece> {
        self.passed.extend(self.coming.drain(..));
        &mut self.passed
    }
}

/// Joins the older pieces in pairs until at most `limit` are left. Only a slice that begins within
/// a joined piece gets an inexact share.
pub fn join_oldest(pieces: &mut Vec<Piece>, limit: usize) {
    while pieces.len() > limit {
        let newest = pieces.split_off(pieces.len() - limit / 4);
        let joined = pieces.chunks(2).map(|pair| Piece {
            end_ns: pair[pair.len() - 1].end_ns,
            weight_ns: pair.iter().map(|piece| piece.weight_ns).sum(),
            ..pair[0]
        });
        *pieces = joined.chain(newest).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_slice_takes_first() {
        let mut unclaimed = Unclaimed::default();
        unclaimed.push(Piece::between(10, 50));
        unclaimed.push(Piece::between(60, 100));
        let taken = [(20, 30), (45, 65), (15, 90)].map(|(start_ns, end_ns)| {
            let mut taken_ns = 0;
            unclaimed.claim(start_ns, end_ns, |piece| taken_ns += piece.weight_ns);
            taken_ns
        });
        assert_eq!(taken, [10, 10, 5 + 15 + 25]);
        let left = [Piece::between(10, 15), Piece::between(90, 100)];
        assert_eq!(*unclaimed.pass_all(), left);
    }
}
