//! What the timelines of all threads write to.

use foldhash::HashMap;
use rooftrace_format::{Dispatch, Event, MemoryCopy, Moment, Origin};
use rooftrace_roofline::Cost;

use super::calls::Calls;
use super::calls_delta::CallsDelta;
use super::classes::Classes;
use super::inbox::{GpuRecord, GpuWork};
use super::inputs::Inputs;
use super::kernels::Kernels;
use super::output::Output;
use super::plans::Plans;
use super::symbols::Symbols;
use super::tickets::Tickets;
use crate::app::clock::Converter;
use crate::app::entry::amended;

pub struct Tables {
    pub out: Output,
    pub clock: Converter,
    pub classes: Classes,
    pub kernels: Kernels,
    pub tickets: Tickets,
    pub plans: Plans,
    pub symbols: &'static Symbols,
    pub has_ids_of_calls: bool,
    pub calls: Calls,
    /// By the ids of a plan and a kernel.
    pub groups_by_name: HashMap<(u64, u64), Option<usize>>,
    /// When the recording began.
    pub start_ns: u64,
    /// Since the start, warm-up included.
    pub dispatches: u64,
    /// The number of resets, modulo 256.
    pub generation: u8,
    pub last_arrow: u64,
    /// The words of the entry in hand.
    pub scratch: Vec<u64>,
}

impl Tables {
    pub fn new(
        inputs: Inputs,
        out: Output,
        start_ns: u64,
        generation: u8,
        has_ids_of_calls: bool,
    ) -> Self {
        Self {
            out,
            clock: Converter::new(),
            classes: Classes::new(inputs.phases),
            kernels: Kernels::new(inputs.symbols),
            tickets: Tickets::default(),
            plans: Plans::new(inputs.plans, inputs.symbols),
            symbols: inputs.symbols,
            has_ids_of_calls,
            calls: Calls::default(),
            groups_by_name: HashMap::default(),
            start_ns,
            dispatches: 0,
            generation,
            last_arrow: 0,
            scratch: Vec::new(),
        }
    }

    /// What the record itself tells of who launched it.
    #[inline]
    pub fn origin_of(&self, record: &GpuRecord) -> Origin {
        Origin {
            tid: record.tid,
            before_reset: record.id.0 != 0 && record.id.generation() != self.generation,
            ..Origin::default()
        }
    }

    #[inline]
    pub fn write_record(
        &mut self,
        record: &GpuRecord,
        launched: Moment,
        origin: Origin,
        stream: Option<u32>,
    ) {
        let (interval, gpu) = (record.interval, record.gpu);
        match record.work {
            GpuWork::Dispatch {
                kernel_id,
                queue,
                shape,
            } => {
                let kernel = self.kernels.number(kernel_id, &mut self.out);
                let serialised = record.id.is_serialised();
                let dispatch = Dispatch {
                    interval,
                    gpu,
                    queue,
                    stream,
                    kernel,
                    shape,
                    origin,
                    serialised,
                };
                self.out.write_record(launched, Event::Dispatch(&dispatch));
                self.dispatches += 1;
            }
            GpuWork::Copy { direction, bytes } => {
                let copy = MemoryCopy {
                    interval,
                    gpu,
                    direction,
                    bytes,
                    origin,
                };
                self.out.write_record(launched, Event::Copy(&copy));
            }
        }
    }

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
        if let Some(counted_in) = counted_in
            && counted_in.generation == self.generation
        {
            self.classes.change(
                counted_in.class,
                counted_in.period,
                &CallsDelta::correction(before, amended(before, change)),
            );
        }
        true
    }

    pub fn amend_now_or_later(&mut self, ticket: u64, change: Cost) {
        if !self.try_to_amend(ticket, change) {
            self.tickets.add_early(ticket, change);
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
