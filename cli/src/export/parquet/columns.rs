//! The columns of the table. A copy has no figure in those of a dispatch, whose sums it would change.

use rooftrace_analysis::dispatches::{DispatchRow, Record};
use rooftrace_format::{
    Class, Gpu, Interval, LaunchCall, LaunchShape, MemoryCopy, Origin, Process,
};

/// A dispatch or a copy.
pub struct Row<'a> {
    process: &'a Process,
    complete: bool,
    gpu: &'a Gpu,
    class: &'a Class,
    call: Option<&'a Class>,
    origin: Origin,
    recorded: Interval,
    aligned: Interval,
    launch: Option<LaunchCall>,
    kernel: Option<&'a DispatchRow<'a>>,
    copy: Option<&'a MemoryCopy>,
}

impl<'a> Row<'a> {
    pub fn of(record: Record<'a>) -> Option<Self> {
        match record {
            Record::Dispatch(row) => Some(Self {
                process: row.process,
                complete: row.complete,
                gpu: row.gpu,
                class: row.class,
                call: row.call,
                origin: row.dispatch.origin,
                recorded: row.dispatch.interval,
                aligned: row.aligned,
                launch: row.launch,
                kernel: Some(row),
                copy: None,
            }),
            Record::Copy(row) => Some(Self {
                process: row.process,
                complete: row.complete,
                gpu: row.gpu,
                class: row.class,
                call: row.call,
                origin: row.copy.origin,
                recorded: row.copy.interval,
                aligned: row.aligned,
                launch: row.launch,
                kernel: None,
                copy: Some(row.copy),
            }),
            _ => None,
        }
    }

    fn shape(&self) -> Option<LaunchShape> {
        Some(self.kernel?.dispatch.shape).filter(LaunchShape::is_known)
    }

    fn lds_and_scratch_bytes(&self) -> Option<[u32; 2]> {
        self.shape()?
            .lds_and_scratch_bytes(self.registers().is_some())
    }

    fn registers(&self) -> Option<[u32; 3]> {
        self.kernel?.kernel.registers()
    }

    fn parent_op(&self) -> &'a str {
        (self.call.and_then(|call| call.within)).map_or("", |_| &self.class.name)
    }

    fn start_unix_us(&self) -> Option<i64> {
        let known = self.process.start_unix_ns != 0 && self.recorded.duration_ns().is_some();
        let since_ns = i128::from(self.recorded.start_ns) - i128::from(self.process.start_ns);
        whole((i128::from(self.process.start_unix_ns) + since_ns) / 1000).filter(|_| known)
    }
}

/// A column's type, and how to get its cell.
#[derive(Clone, Copy)]
pub enum Cell {
    /// Empty text is null.
    Text(for<'a> fn(&Row<'a>) -> &'a str),
    Whole(fn(&Row<'_>) -> Option<i64>),
    UnixMicros(fn(&Row<'_>) -> Option<i64>),
    Real(fn(&Row<'_>) -> Option<f64>),
    Flag(fn(&Row<'_>) -> bool),
}

fn whole(number: impl TryInto<i64>) -> Option<i64> {
    number.try_into().ok()
}

fn is_lower_bound(row: &DispatchRow<'_>) -> bool {
    let mut counted = [row.counted_flops, row.counted_bytes].into_iter().flatten();
    row.declared_in_part || counted.any(|figure| figure.lower_bound)
}

#[rustfmt::skip]
pub const COLUMNS: &[(&str, Cell)] = {
    use Cell::*;
    &[
        ("run", Text(|row| &row.process.run_id)),
        ("host", Text(|row| &row.process.host)),
        ("rank", Whole(|row| whole(row.process.rank?))),
        ("pid", Whole(|row| whole(row.process.pid))),
        ("tid", Whole(|row| whole(row.origin.tid))),
        ("gpu", Whole(|row| whole(row.gpu.ordinal))),
        ("gpu_arch", Text(|row| &row.gpu.arch)),
        ("gpu_product", Text(|row| &row.gpu.product)),
        ("queue", Whole(|row| whole(row.kernel?.dispatch.queue))),
        ("stream", Whole(|row| whole(row.kernel?.dispatch.stream?))),
        ("kernel", Text(|row| row.kernel.map_or("", |it| &it.kernel.name))),
        ("op", Text(|row| &row.class.name)),
        ("shape", Text(|row| &row.class.shape)),
        ("phase", Text(|row| &row.class.phase)),
        ("precision", Text(|row| row.class.precision().map_or("", |known| known.name()))),
        ("start_time", UnixMicros(|row| row.start_unix_us())),
        ("start_ns", Whole(|row| row.aligned.duration_ns().and(whole(row.aligned.start_ns)))),
        ("duration_ns", Whole(|row| whole(row.kernel?.duration_ns?))),
        ("recorded_duration_ns", Whole(|row| whole(row.kernel?.aligned.duration_ns()?))),
        ("flops", Whole(|row| whole(row.kernel?.flops?))),
        ("bytes", Whole(|row| whole(row.kernel?.bytes?))),
        ("counted_flops", Real(|row| Some(row.kernel?.counted_flops?.value))),
        ("counted_bytes", Real(|row| Some(row.kernel?.counted_bytes?.value))),
        ("lower_bound", Flag(|row| row.kernel.is_some_and(is_lower_bound))),
        ("grid_x", Whole(|row| whole(row.shape()?.grid[0]))),
        ("grid_y", Whole(|row| whole(row.shape()?.grid[1]))),
        ("grid_z", Whole(|row| whole(row.shape()?.grid[2]))),
        ("workgroup_x", Whole(|row| whole(row.shape()?.workgroup[0]))),
        ("workgroup_y", Whole(|row| whole(row.shape()?.workgroup[1]))),
        ("workgroup_z", Whole(|row| whole(row.shape()?.workgroup[2]))),
        ("lds_bytes", Whole(|row| whole(row.lds_and_scratch_bytes()?[0]))),
        ("scratch_bytes", Whole(|row| whole(row.lds_and_scratch_bytes()?[1]))),
        ("unattributed", Flag(|row| row.origin.unattributed.is_some())),
        ("serialised", Flag(|row| row.kernel.is_some_and(|it| it.dispatch.serialised))),
        ("complete", Flag(|row| row.complete)),
        ("simulated", Flag(|row| row.process.simulated)),
        ("kind", Text(|row| if row.copy.is_some() { "copy" } else { "kernel" })),
        ("vgprs", Whole(|row| whole(row.registers()?[0]))),
        ("accum_vgprs", Whole(|row| whole(row.registers()?[1]))),
        ("sgprs", Whole(|row| whole(row.registers()?[2]))),
        ("call", Text(|row| row.call.map_or("", |call| &call.name))),
        ("call_shape", Text(|row| row.call.map_or("", |call| &call.shape))),
        ("role", Text(|row| row.call.map_or("", |call| &call.role))),
        ("layer", Whole(|row| whole(row.call?.layer?))),
        ("parent_op", Text(|row| row.parent_op())),
        ("copy_direction", Text(|row| row.copy.map_or("", |copy| copy.direction.name()))),
        ("copy_bytes", Whole(|row| whole(row.copy?.bytes).filter(|&bytes| bytes > 0))),
        ("copy_duration_ns", Whole(|row| whole(row.copy?.interval.duration_ns()?))),
        ("launch_start_ns", Whole(|row| whole(row.launch?.start_ns))),
        ("launch_end_ns", Whole(|row| whole(row.launch?.end_ns))),
        ("launch_kind", Text(|row| row.launch.map_or("", |it| if it.is_graph { "graph" } else { "eager" }))),
    ]
};
