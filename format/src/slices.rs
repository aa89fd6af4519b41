//! Dispatches, copies, ops and calls of HIP as Perfetto slices.

use crate::event::{
    Class, Dispatch, Interval, Kernel, LaunchShape, MemoryCopy, Op, OpRole, Origin,
};
use crate::launch_calls::LaunchCallWriter;
use crate::names::{printable, short_name};
use crate::perfetto::{annotation, event, interned};
use crate::record::{Argument, SHAPE_SLOTS, flag, flow_id};
use crate::sequence::Sequence;
use crate::wire::Encode;

/// Where a slice goes.
pub struct Target<'a> {
    pub out: &'a mut Vec<u8>,
    pub sequence: &'a mut Sequence,
    pub launch_calls: &'a mut LaunchCallWriter,
    pub process_index: u32,
    /// The slice's start and end: a stand-in for device times that cannot be right.
    pub span_ns: (u64, u64),
}

/// Kernels, shapes and classes share Perfetto's table of argument values.
#[inline]
fn value_iid(argument: Argument, id: u64) -> u64 {
    id * 3 + argument as u64
}

#[inline(always)]
fn put_interned_argument(out: &mut Vec<u8>, argument: Argument, id: u64) {
    out.nested(event::ANNOTATION, |out| {
        out.number(annotation::NAME_IID, argument as u64);
        out.number(annotation::STRING_IID, value_iid(argument, id));
    });
}

#[inline(always)]
fn put_number_argument(out: &mut Vec<u8>, argument: Argument, value: Option<u64>) {
    let Some(value) = value else { return };
    out.nested(event::ANNOTATION, |out| {
        out.number(annotation::NAME_IID, argument as u64);
        out.number(annotation::UINT, value);
    });
}

fn put_text_argument(out: &mut Vec<u8>, name: &str, value: &str) {
    out.nested(event::ANNOTATION, |out| {
        out.bytes(annotation::NAME, name.as_bytes());
        out.bytes(annotation::STRING, value.as_bytes());
    });
}

#[cold]
fn describe_class(class: &Class) -> String {
    let mut text = if class.name.is_empty() {
        "(none)".to_owned()
    } else {
        class.name.clone()
    };
    let precision = class.precision().map_or("", |known| known.name());
    let layer = class.layer.map_or(String::new(), |layer| layer.to_string());
    for (label, value) in [
        ("shape", &*class.shape),
        ("precision", precision),
        ("tensor", &class.role),
        ("layer", &layer),
        ("phase", &class.phase),
    ] {
        if !value.is_empty() {
            text += &format!(", {label} {value}");
        }
    }
    text
}

#[cold]
fn describe_kernel(kernel: &Kernel) -> String {
    format!(
        "{} [{} VGPRs, {} AGPRs, {} SGPRs]",
        kernel.name, kernel.vgprs, kernel.accum_vgprs, kernel.sgprs
    )
}

#[cold]
fn describe_shape(shape: &LaunchShape) -> String {
    let LaunchShape {
        grid: [x, y, z],
        workgroup: [a, b, c],
        lds_bytes,
        scratch_bytes,
    } = shape;
    format!("grid {x}x{y}x{z}, workgroup {a}x{b}x{c}, LDS {lds_bytes} B, scratch {scratch_bytes} B")
}

/// The numbers that end a dispatch's or a copy's own field.
#[inline(always)]
fn put_origin_numbers(out: &mut Vec<u8>, origin: &Origin, interval: Interval, mut flags: u32) {
    flags |= origin
        .unattributed
        .map_or(0, |reason| flag::from_reason(reason as u32));
    if origin.before_reset {
        flags |= flag::BEFORE_RESET;
    }
    if origin.launch != 0 {
        flags |= flag::HAS_LAUNCH;
    }
    let invalid = interval.duration_ns().is_none();
    out.varint(origin.class.into());
    out.varint(origin.tid.into());
    out.varint((flags | if invalid { flag::INVALID_TIMES } else { 0 }).into());
    if invalid {
        out.varint(interval.start_ns);
        out.varint(interval.end_ns);
    }
}

#[inline(always)]
fn put_origin_details(
    out: &mut Vec<u8>,
    origin: &Origin,
    interval: Interval,
    class: &Class,
    process_index: u32,
) {
    if !class.name.is_empty() {
        put_interned_argument(out, Argument::Op, origin.class.into());
    }
    if let Some(reason) = origin.unattributed {
        put_text_argument(out, "unattributed", &format!("{reason:?}"));
    }
    if interval.duration_ns().is_none() {
        put_text_argument(
            out,
            "invalid_times",
            &format!("{} to {}", interval.start_ns, interval.end_ns),
        );
    }
    if origin.launch != 0 {
        out.fixed64(
            event::TERMINATING_FLOW_ID,
            flow_id(process_index, origin.launch),
        );
    }
}

impl Target<'_> {
    fn intern_value(&mut self, argument: Argument, id: u64, text: &str) {
        self.sequence.intern(
            self.out,
            interned::ANNOTATION_STRINGS,
            value_iid(argument, id),
            text,
        );
    }

    fn intern_name(&mut self, id: u32, name: &str) {
        self.sequence.intern(
            self.out,
            interned::EVENT_NAMES,
            u64::from(id) + 1,
            &printable(name),
        );
    }

    /// True if this is the class's first use on the sequence.
    #[inline(always)]
    fn intern_class(&mut self, id: u32, class: &Class) -> bool {
        let new = self.sequence.classes.insert(id);
        if new {
            self.intern_value(Argument::Op, id.into(), &describe_class(class));
        }
        new
    }

    /// `shape_number` counts every shape defined so far, whereas its slot is reused.
    pub fn dispatch(
        mut self,
        dispatch: &Dispatch,
        kernel: &Kernel,
        class: &Class,
        shape_number: u64,
    ) {
        let Dispatch {
            interval, origin, ..
        } = dispatch;
        let shape_slot = (shape_number % u64::from(SHAPE_SLOTS)) as u32;
        if self.sequence.kernels.insert(dispatch.kernel) {
            self.intern_name(dispatch.kernel, &short_name(&kernel.name));
            self.intern_value(
                Argument::Kernel,
                dispatch.kernel.into(),
                &describe_kernel(kernel),
            );
        }
        if self.sequence.shapes.insert(shape_slot) {
            self.intern_value(
                Argument::Launch,
                shape_number,
                &describe_shape(&dispatch.shape),
            );
        }
        self.intern_class(origin.class, class);
        let mut flags = self.launch_calls.add(origin.call);
        if dispatch.serialised {
            flags |= flag::SERIALISED;
        }
        self.sequence.slice(
            self.out,
            self.span_ns,
            |out| {
                out.varint(dispatch.kernel.into());
                out.varint(shape_slot.into());
                put_origin_numbers(out, origin, *interval, flags);
            },
            |out| {
                out.number(event::NAME_IID, u64::from(dispatch.kernel) + 1);
                put_interned_argument(out, Argument::Kernel, dispatch.kernel.into());
                put_interned_argument(out, Argument::Launch, shape_number);
                put_origin_details(out, origin, *interval, class, self.process_index);
            },
        );
    }

    pub fn copy(mut self, copy: &MemoryCopy, class: &Class) {
        let direction = copy.direction as u32;
        if self.sequence.kernels.insert(direction) {
            self.intern_name(direction, copy.direction.name());
        }
        self.intern_class(copy.origin.class, class);
        let flags = self.launch_calls.add(copy.origin.call);
        self.sequence.slice(
            self.out,
            self.span_ns,
            |out| {
                out.varint(direction.into());
                put_origin_numbers(out, &copy.origin, copy.interval, flags);
            },
            |out| {
                out.number(event::NAME_IID, u64::from(direction) + 1);
                put_number_argument(out, Argument::Bytes, Some(copy.bytes));
                put_origin_details(out, &copy.origin, copy.interval, class, self.process_index);
            },
        );
    }

    /// The name is not interned: there are few, and compression finds them.
    pub fn hip_call(self, function: &str) {
        let name = |out: &mut Vec<u8>| out.bytes(event::NAME, printable(function).as_bytes());
        (self.sequence).slice(self.out, self.span_ns, |_| {}, name);
    }

    pub fn op(mut self, op: &Op<'_>, class: &Class) {
        if self.intern_class(op.class, class) {
            self.intern_name(op.class, &class.name);
        }
        self.sequence.slice(
            self.out,
            self.span_ns,
            |out| {
                out.varint(op.class.into());
                if op.role != OpRole::Call {
                    out.varint(op.role as u64);
                }
            },
            |out| {
                out.number(event::NAME_IID, u64::from(op.class) + 1);
                put_interned_argument(out, Argument::Op, op.class.into());
                put_number_argument(out, Argument::Flops, op.flops);
                put_number_argument(out, Argument::Bytes, op.bytes);
                for (key, value) in op.attributes {
                    put_text_argument(out, key, value);
                }
                for &launch in op.launches {
                    out.fixed64(event::FLOW_ID, flow_id(self.process_index, launch));
                }
            },
        );
    }
}
