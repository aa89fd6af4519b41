//! Finds the classes that differ only in the ops around them.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::event::Class;

/// A class's `parent`, `parent_is_unknown` and `within`.
type Surroundings = (Option<u32>, bool, Option<u32>);

#[derive(Default)]
pub struct Twins {
    /// By class.
    first: Vec<u32>,
    /// By a hash of all else in a class, which spares a copy of its texts.
    by_hash: HashMap<u64, (u32, Surroundings)>,
}

impl Twins {
    /// Takes the process's next class.
    pub fn add(&mut self, class: &Class) {
        let texts = [&class.name, &class.shape, &class.phase, &class.role];
        let within = class.within.map(|op| self.first(op));
        let numbers = (class.precision_code, class.kind, class.layer, within);
        let hash = FixedState::default().hash_one((texts, numbers));
        let number = self.first.len() as u32;
        let own = (class.parent, class.parent_is_unknown, class.within);
        let &mut (first, around) = self.by_hash.entry(hash).or_insert((number, own));
        // A producer that defines one class twice has its own reason to keep them apart.
        self.first.push(if around == own { number } else { first });
    }

    #[inline]
    pub fn first(&self, class: u32) -> u32 {
        self.first[class as usize]
    }

    pub fn firsts(&self) -> &[u32] {
        &self.first
    }
}
