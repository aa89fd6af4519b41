//! Turns `--from`, `--to` and `--steps` into a span of launch times for each process.

use std::collections::VecDeque;

use rooftrace_format::Event;

use super::query::Query;
use crate::error::Error;
use crate::import::Run;
use crate::observer::Observer;
use crate::timeline::follower::Follower;
use crate::timeline::span::{Span, launched_ns};
use crate::units::{count_of, time};

pub const EVERYTHING: (u64, u64) = (0, u64::MAX);

/// One for each process, in the order of the run. Empty if the query keeps all times.
pub fn survey(run: &Run, query: &Query, observer: &dyn Observer) -> Result<VecDeque<Span>, Error> {
    if query.steps.is_none() && query.from_ns.is_none() && query.to_ns.is_none() {
        return Ok(VecDeque::new());
    }
    let mut of_steps = times_of_steps(run, query, observer)?.into_iter();
    let (mut spans, mut origin, mut length_ns) = (VecDeque::<Span>::new(), 0, 0);
    run.read_again(observer, |event| {
        match event {
            Event::Process(process) => {
                origin = process.start_ns;
                let (from_ns, to_ns) = of_steps.next().unwrap_or(EVERYTHING);
                let after_origin = |ns: u64| origin.saturating_add(ns);
                spans.push_back(Span::new((
                    from_ns.max(query.from_ns.filter(|&ns| ns > 0).map_or(0, after_origin)),
                    to_ns.min(query.to_ns.map_or(u64::MAX, after_origin)),
                )));
            }
            Event::Dispatch(it) => {
                let launched_ns = launched_ns(&it.origin, it.interval);
                length_ns = launched_ns.saturating_sub(origin).max(length_ns);
            }
            _ => {}
        }
        if let Some(span) = spans.back_mut() {
            span.survey(event);
        }
        Ok::<_, Error>(())
    })?;
    if spans.iter().all(Span::is_empty) {
        return Err(Error::NoMatch(format!(
            "no work was launched within {}. Times count from the start of the recording, whose \
             last launch came after {}; `--by step` lists when each step began",
            query.time_filters().join(" "),
            time(length_ns as f64),
        )));
    }
    Ok(spans)
}

/// A process without those steps gets an empty span.
fn times_of_steps(
    run: &Run,
    query: &Query,
    observer: &dyn Observer,
) -> Result<Vec<(u64, u64)>, Error> {
    let Some((first, _)) = query.steps else {
        return Ok(Vec::new());
    };
    let (mut times, mut most_steps, mut follower) = (Vec::new(), 0, None::<Follower>);
    let mut finish = |follower: Option<Follower>| {
        if let Some(follower) = follower {
            let series = follower.finish().steps.map(|found| found.series);
            most_steps = most_steps.max(series.as_ref().map_or(0, |it| it.count));
            let sought_ns = series.and_then(|series| series.sought_ns);
            times.push(sought_ns.map_or((0, 0), |(first_ns, last_ns)| (first_ns, last_ns + 1)));
        }
    };
    let mut wanted = query.wanted();
    (wanted.step_numbers, wanted.lists_steps) = (query.steps, false);
    run.read_again(observer, |event| {
        match (event, &mut follower) {
            (Event::Process(_), _) => {
                finish(follower.replace(Follower::new(wanted.clone(), EVERYTHING)))
            }
            (_, Some(follower)) => follower.add(event),
            (_, None) => {}
        }
        Ok::<_, Error>(())
    })?;
    finish(follower);
    match most_steps {
        0 => Err(no_steps(query)),
        _ if most_steps < first => Err(Error::NoMatch(format!(
            "run {} has only {}; give --steps numbers from 1 to {most_steps}",
            rooftrace_format::printable(run.name()),
            count_of(most_steps, "step"),
        ))),
        _ => Ok(times),
    }
}

pub fn no_steps(query: &Query) -> Error {
    Error::NoMatch(match &query.step_name {
        Some(name) => format!(
            "no work was launched in a range named {name:?}, and no kernel has that name. Give \
             --step-name a whole name from `--by op` or `--by kernel`. A range needs a trace \
             with launch times"
        ),
        None => "no steps were found. Put a range named `step` around each, or give --step-name \
                 the name of your own range, or of a kernel that ends each step"
            .into(),
    })
}
