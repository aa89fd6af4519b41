//! Keeps apart the classes that differ only in the op around them, within a budget of their own.

use foldhash::HashMap;

/// Numbers of such classes, and of their labels' words.
const LIMIT: (usize, usize) = (16_384, 256 << 10);
/// Ops on a stack and in a graph's capture make chains of up to 128. Only started ranges can make
/// longer ones.
const MAX_ANCESTORS: u8 = 128;

pub const TOO_MANY: &str = "ops lay within too many different ops, so the outer op of later ones \
    is unknown, and inclusive times are too low: keep ids out of the names of outer ops";

/// What lay around an op or an inferred call.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Parent {
    #[default]
    None,
    /// For an op, a class that stands for a name and its ancestors. For a call, the op's own class.
    Op(u32),
    Unknown,
}

impl Parent {
    pub fn class(self) -> Option<u32> {
        match self {
            Self::Op(class) => Some(class),
            Self::None | Self::Unknown => None,
        }
    }
}

/// The parents of the calls that have begun with one label.
#[derive(Clone, Copy)]
enum Begun {
    Never,
    OnlyIn(Parent),
    InSeveral,
}

struct Lineage {
    /// The first class with its label.
    first: u32,
    parent: Parent,
    ancestors: u8,
    has_begun: bool,
    /// Kept by the first class with a label.
    begun: Begun,
    /// What it is to the ops within it, once one has needed that.
    as_parent: Option<Parent>,
}

/// By the number of a class.
#[derive(Default)]
pub struct Parents {
    lineages: Vec<Lineage>,
    /// Every class but the first with its label, by that first class and its parent.
    later: HashMap<(u32, Parent), u32>,
    later_words: usize,
    /// The class that stands for a name, as words, within a parent.
    by_name: HashMap<(Vec<u64>, Parent), u32>,
}

impl Parents {
    /// Takes the next class. `first` is an earlier one with its label, which has `label_words`.
    pub fn add(&mut self, first: Option<u32>, parent: Parent, label_words: usize) {
        let class = self.lineages.len() as u32;
        if let Some(first) = first {
            self.later.insert((first, parent), class);
            self.later_words += label_words;
        }
        let above = |op: u32| self.lineages[op as usize].ancestors.saturating_add(1);
        self.lineages.push(Lineage {
            first: first.unwrap_or(class),
            parent,
            ancestors: parent.class().map_or(0, above),
            has_begun: false,
            begun: Begun::Never,
            as_parent: None,
        });
    }

    pub fn has_room(&self) -> bool {
        self.later.len() < LIMIT.0 && self.later_words < LIMIT.1
    }

    /// The class that has the label of `first`, and that parent.
    #[inline]
    pub fn find(&self, first: u32, parent: Parent) -> Option<u32> {
        match self.of(first) == parent {
            true => Some(first),
            false => self.later.get(&(first, parent)).copied(),
        }
    }

    #[inline]
    pub fn of(&self, class: u32) -> Parent {
        self.lineages[class as usize].parent
    }

    #[inline]
    pub fn first_twin(&self, class: u32) -> u32 {
        self.lineages[class as usize].first
    }

    /// The parent of the ops within one of this class. Its shape and its phase play no part.
    #[inline]
    pub fn within(&mut self, class: u32, name: impl FnOnce() -> Vec<u64>) -> Parent {
        let lineage = &mut self.lineages[class as usize];
        let (key, is_too_deep) = (lineage.parent, lineage.ancestors >= MAX_ANCESTORS);
        *lineage.as_parent.get_or_insert_with(|| match is_too_deep {
            true => Parent::Unknown,
            false => Parent::Op(*self.by_name.entry((name(), key)).or_insert(class)),
        })
    }

    /// A call of the op begins, and not a continuation.
    #[inline]
    pub fn note_begin(&mut self, class: u32) {
        let lineage = &mut self.lineages[class as usize];
        if !lineage.has_begun {
            lineage.has_begun = true;
            let (first, parent) = (lineage.first, lineage.parent);
            let begun = &mut self.lineages[first as usize].begun;
            *begun = match begun {
                Begun::Never => Begun::OnlyIn(parent),
                Begun::OnlyIn(_) | Begun::InSeveral => Begun::InSeveral,
            };
        }
    }

    /// A continuation's work belongs with its call and that call's cost, but it does not name the
    /// call. `around` is what lies around the continuation itself.
    pub fn of_continuation(&self, first: u32, around: Parent) -> Parent {
        let has_begun = |class: u32| self.lineages[class as usize].has_begun;
        match self.lineages[first as usize].begun {
            Begun::Never => around,
            Begun::OnlyIn(parent) => parent,
            // Outside every op, a worker may be continuing any of them.
            Begun::InSeveral => match self.find(first, around) {
                Some(class) if around != Parent::None && has_begun(class) => around,
                _ => Parent::Unknown,
            },
        }
    }
}
