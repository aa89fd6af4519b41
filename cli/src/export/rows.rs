//! The second pass: each dispatch, with all that is known of it.

use anyhow::{Result, bail};
use foldhash::HashMap;
use rooftrace_format::{Class, Dispatch, Event, Gpu, Interval, Kernel, Process};
use rooftrace_roofline::{Figure, Level};

use super::survey::{Counted, Declared, Like, Survey, Surveyed, weight};
use super::windows::{Peers, peers};
use crate::import::Run;
use crate::merge::{Clocks, Shift};

pub struct Row<'a> {
    pub process: &'a Process,
    /// Whether the process's recording ended in good order.
    pub complete: bool,
    pub dispatch: &'a Dispatch,
    /// Its times on the clock that the run's hosts share.
    pub aligned: Interval,
    /// As a report takes it, which differs from the device's only in a counting window.
    pub duration_ns: Option<u64>,
    pub gpu: &'a Gpu,
    pub kernel: &'a Kernel,
    pub class: &'a Class,
    /// Its share of what its op declared.
    pub flops: Option<u128>,
    pub bytes: Option<u128>,
    /// Only some calls of its op declared their cost.
    pub declared_in_part: bool,
    /// The mean of the like dispatches that were counted: those of its class, if any were.
    pub counted_flops: Option<Figure>,
    pub counted_bytes: Option<Figure>,
    /// A sample of a like dispatch. Each sample is given out once.
    pub sample: Option<&'a [(String, f64)]>,
}

/// Visits the dispatches that the survey saw, so a trace that is still growing gives one state.
pub fn for_each(
    run: &Run,
    survey: &Survey,
    mut visit: impl FnMut(&Row<'_>) -> Result<()>,
) -> Result<()> {
    let mut clocks = Clocks::of(run);
    let mut surveyed = survey.processes.iter().peekable();
    let mut current = None;
    let mut rows = 0;
    run.read_again(&mut |event| {
        match (event, &mut current) {
            (Event::Process(process), _) => {
                let known = surveyed.next_if(|known| known.process == *process);
                current = known.map(|known| Stretch::new(known, clocks.shift_for(process)));
            }
            (Event::Gpu(gpu), Some(stretch)) => stretch.gpus.push(gpu.clone()),
            (Event::Kernel(kernel), Some(stretch)) => stretch.kernels.push(kernel.clone()),
            (Event::Class(class), Some(stretch)) => stretch.classes.push((class.clone(), 0)),
            (Event::Dispatch(dispatch), Some(stretch)) => {
                if let Some(row) = stretch.row(dispatch) {
                    rows += 1;
                    visit(&row)?;
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    if rows != survey.dispatches() {
        bail!("the input was replaced while it was being read; export it again");
    }
    Ok(())
}

struct Stretch<'a> {
    surveyed: &'a Surveyed,
    shift: Shift,
    gpus: Vec<Gpu>,
    kernels: Vec<Kernel>,
    /// With the weight of their dispatches so far.
    classes: Vec<(Class, u128)>,
    given: HashMap<Like, Given>,
    in_windows: HashMap<Peers, u64>,
    dispatches: u64,
}

/// How many samples of like dispatches have been given out.
#[derive(Default)]
struct Given {
    in_all: usize,
    to_uncounted: usize,
}

impl<'a> Stretch<'a> {
    fn new(surveyed: &'a Surveyed, shift: Shift) -> Self {
        Self {
            surveyed,
            shift,
            gpus: Vec::new(),
            kernels: Vec::new(),
            classes: Vec::new(),
            given: HashMap::default(),
            in_windows: HashMap::default(),
            dispatches: 0,
        }
    }

    fn row<'r>(&'r mut self, dispatch: &'r Dispatch) -> Option<Row<'r>> {
        let surveyed = self.surveyed;
        let kept = (surveyed.before_reset..surveyed.recorded).contains(&self.dispatches);
        self.dispatches += 1;
        if !kept || dispatch.origin.before_reset {
            return None;
        }
        let counted = surveyed.counted.get(&self.surveyed.like(dispatch));
        let sample = counted.and_then(|counted| self.next_sample(dispatch, counted));
        let counts = counted.map(|counted| counted.each(dispatch.origin.class));
        let duration_ns = self.duration_ns(dispatch);
        let cost = surveyed.classes.get(dispatch.origin.class as usize)?;
        let (class, weight_so_far) = &mut self.classes[dispatch.origin.class as usize];
        if class.precision_code == 0 {
            class.precision_code = cost.late_precision_code;
        }
        let before = *weight_so_far;
        *weight_so_far += weight(dispatch);
        // A difference of running totals, so that the shares add up to the last unit.
        let share = |declared: Declared| {
            let total = declared.total()?;
            let up_to = |weight| total.checked_mul(weight)?.checked_div(cost.weight);
            Some(up_to(*weight_so_far)? - up_to(before)?)
        };
        Some(Row {
            process: &surveyed.process,
            complete: surveyed.complete,
            dispatch,
            aligned: self.shift.interval(dispatch.interval),
            duration_ns,
            gpu: &self.gpus[dispatch.gpu as usize],
            kernel: &self.kernels[dispatch.kernel as usize],
            class,
            flops: share(cost.flops),
            bytes: share(cost.bytes),
            declared_in_part: cost.flops.is_partial(cost.calls)
                || cost.bytes.is_partial(cost.calls),
            counted_flops: counts.and_then(|counts| counts.flops()),
            counted_bytes: counts.and_then(|counts| counts.bytes(Level::Memory)),
            sample,
        })
    }

    fn duration_ns(&mut self, dispatch: &Dispatch) -> Option<u64> {
        let recorded_ns = dispatch.interval.duration_ns()?;
        if !dispatch.serialised {
            return Some(recorded_ns);
        }
        let peers = peers(self.surveyed.like(dispatch), dispatch);
        let earlier = self.in_windows.entry(peers).or_default();
        let typical_ns = self.surveyed.windows.duration_ns(&peers, *earlier);
        *earlier += 1;
        typical_ns.or(Some(recorded_ns))
    }

    /// Samples go to the dispatches that were counted; those from the warm-up go to others.
    fn next_sample(
        &mut self,
        dispatch: &Dispatch,
        counted: &'a Counted,
    ) -> Option<&'a [(String, f64)]> {
        let given = self.given.entry(self.surveyed.like(dispatch)).or_default();
        if !dispatch.serialised {
            if counted.serialised + given.to_uncounted >= counted.samples.len() {
                return None;
            }
            given.to_uncounted += 1;
        }
        given.in_all += 1;
        counted.samples.get(given.in_all - 1).map(Vec::as_slice)
    }
}
