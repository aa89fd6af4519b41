//! Numbers the classes of an imported process, each with the chain of ops around it.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rooftrace_format::{Class, Event};

use super::visit::Visit;

/// The class of work outside every op.
pub const NO_CLASS: u32 = 0;

const MAX_DEPTH: u8 = 64;
/// Of distinct names within distinct parents. Shapes do not count.
const MAX_CHAINS: usize = 1 << 14;

/// The op around another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parent {
    None,
    Class(u32),
    Unknown,
}

pub struct Classes {
    numbers: HashMap<Class, u32>,
    depths: Vec<u8>,
    chains: HashSet<(u32, String)>,
}

impl Classes {
    /// Defines [`NO_CLASS`].
    pub fn new(visit: &mut Visit<'_>) -> Result<Self> {
        visit(Event::Class(&Class::default()))?;
        Ok(Self {
            numbers: HashMap::from_iter([(Class::default(), NO_CLASS)]),
            depths: vec![0],
            chains: HashSet::default(),
        })
    }

    /// Defines it if it is new. Past the limits, its parent is unknown.
    pub fn number(
        &mut self,
        mut class: Class,
        parent: Parent,
        visit: &mut Visit<'_>,
    ) -> Result<u32> {
        let depth = match parent {
            _ if class.name.is_empty() => 0,
            Parent::None => 0,
            Parent::Class(parent) if self.admits(parent, &class.name) => {
                class.parent = Some(parent);
                self.depths[parent as usize] + 1
            }
            Parent::Class(parent) => {
                class.parent_is_unknown = true;
                self.depths[parent as usize]
            }
            Parent::Unknown => {
                class.parent_is_unknown = true;
                0
            }
        };
        if let Some(&known) = self.numbers.get(&class) {
            return Ok(known);
        }
        visit(Event::Class(&class))?;
        let number = self.depths.len() as u32;
        self.numbers.insert(class, number);
        self.depths.push(depth);
        Ok(number)
    }

    fn admits(&mut self, parent: u32, name: &str) -> bool {
        if self.depths[parent as usize] == MAX_DEPTH {
            return false;
        }
        let chain = (parent, name.to_owned());
        if self.chains.len() < MAX_CHAINS {
            self.chains.insert(chain);
            return true;
        }
        self.chains.contains(&chain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_past_either_limit_has_an_unknown_parent() {
        let mut unknown = 0;
        let mut visit = |event: Event<'_>| {
            unknown += u32::from(matches!(event, Event::Class(class) if class.parent_is_unknown));
            Ok(())
        };
        let mut classes = Classes::new(&mut visit).unwrap();
        let mut number = |name: String, parent| {
            let class = Class {
                name,
                ..Class::default()
            };
            classes.number(class, parent, &mut visit).unwrap()
        };
        let root = Parent::Class(number("root".into(), Parent::None));
        let deepest = (0..1000).fold(root, |outer, _| Parent::Class(number("a".into(), outer)));
        assert_eq!(deepest, Parent::Class(2 + u32::from(MAX_DEPTH)));
        for place in 0..MAX_CHAINS {
            number(format!("b{place}"), root);
        }
        assert_eq!(number("a".into(), root), 2);
        assert_eq!(unknown, 1 + u32::from(MAX_DEPTH));
    }
}
