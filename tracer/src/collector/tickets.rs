//! Ops whose cost may still change.

use std::collections::VecDeque;

use foldhash::HashMap;
use rooftrace_roofline::Cost;

use super::Tables;
use super::classes::Calls;
use crate::app::entry::amended;

/// The oldest ticket expires when there are more.
const MAX_TICKETS: usize = 16_384;

#[derive(Clone, Copy)]
pub struct Kept {
    /// While the op is open: the amendments so far. Then: its whole cost.
    pub cost: Cost,
    /// The class that its cost was added to, and the number of resets then.
    pub counted_in: Option<(u32, u8)>,
}

#[derive(Default)]
pub struct Tickets {
    kept: HashMap<u64, Kept>,
    oldest_first: VecDeque<u64>,
    /// Amendments from another thread, which may have overtaken their op.
    early: Vec<(u64, Cost)>,
}

impl Tickets {
    pub fn keep(&mut self, ticket: u64) {
        if self.kept.contains_key(&ticket) {
            return;
        }
        if self.oldest_first.len() == MAX_TICKETS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.kept.remove(&oldest);
        }
        self.oldest_first.push_back(ticket);
        self.kept.insert(
            ticket,
            Kept {
                cost: Cost::UNKNOWN,
                counted_in: None,
            },
        );
    }

    pub fn get_mut(&mut self, ticket: u64) -> Option<&mut Kept> {
        self.kept.get_mut(&ticket)
    }

    pub fn take_early(&mut self) -> Vec<(u64, Cost)> {
        std::mem::take(&mut self.early)
    }
}

impl Tables {
    /// False if the ticket is not known.
    fn try_to_amend(&mut self, ticket: u64, change: Cost) -> bool {
        let (before, counted_in) = if let Some(found) = self.plans.amend(ticket, change) {
            found
        } else if let Some(kept) = self.tickets.get_mut(ticket) {
            let before = kept.cost;
            kept.cost = amended(before, change);
            (before, kept.counted_in)
        } else {
            return false;
        };
        if let Some((class, generation)) = counted_in
            && generation == self.generation
        {
            self.classes
                .change(class, &Calls::correction(before, amended(before, change)));
        }
        true
    }

    pub fn amend_now_or_later(&mut self, ticket: u64, change: Cost) {
        if !self.try_to_amend(ticket, change) {
            self.tickets.early.push((ticket, change));
        }
    }

    pub fn amend(&mut self, ticket: u64, change: Cost) {
        if !self.try_to_amend(ticket, change) {
            self.out.warn(
                "a cost was amended after its ticket had expired, and is unchanged: \
                 amend within 16,384 tickets, and within one recording",
            );
        }
    }
}
