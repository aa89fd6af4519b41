//! The shapes of a row's ops and of its launches, with the time of each.

use std::collections::BTreeMap;
use std::sync::Arc;

use rooftrace_format::LaunchShape;
use rooftrace_format::totals::{GpuTime, OTHER_SHAPES};

/// Empty unless [`Query::lists_shapes`](super::Query::lists_shapes) is set.
#[derive(Clone, Debug, Default)]
pub struct Shapes {
    of_op: BTreeMap<Arc<str>, GpuTime>,
    by_kernel: BTreeMap<Arc<str>, BTreeMap<LaunchShape, GpuTime>>,
}

impl Shapes {
    pub(super) fn add_op(&mut self, shape: &Arc<str>, time: &GpuTime) {
        if !shape.is_empty() {
            self.of_op.entry(shape.clone()).or_default().merge(time);
        }
    }

    pub(super) fn add_launch(&mut self, kernel: &Arc<str>, shape: LaunchShape, time: &GpuTime) {
        let shape = match shape {
            OTHER_SHAPES => shape,
            _ if shape.grid == [0; 3] => return,
            _ => LaunchShape {
                lds_bytes: 0,
                scratch_bytes: 0,
                ..shape
            },
        };
        let shapes = self.by_kernel.entry(kernel.clone()).or_default();
        shapes.entry(shape).or_default().merge(time);
    }

    /// The shapes that an op was given, longest first.
    pub fn of_op(&self) -> Vec<(&str, &GpuTime)> {
        longest_first(self.of_op.iter().map(|(shape, time)| (&**shape, time)))
    }

    /// The known grids and workgroups of one of the row's kernels, longest first.
    pub fn of_kernel(&self, name: &str) -> Vec<(&LaunchShape, &GpuTime)> {
        longest_first(self.by_kernel.get(name).into_iter().flatten())
    }
}

fn longest_first<'a, T>(shapes: impl Iterator<Item = (T, &'a GpuTime)>) -> Vec<(T, &'a GpuTime)> {
    let mut shapes = Vec::from_iter(shapes);
    shapes.sort_by_key(|(_, time)| std::cmp::Reverse(time.duration_ns));
    shapes
}

/// The grid in work-items, then the workgroup: `4096x32 / 256`.
pub fn describe_launch(shape: &LaunchShape) -> String {
    if *shape == OTHER_SHAPES {
        return "other shapes".into();
    }
    if shape.grid == [0; 3] {
        return "unknown".into();
    }
    let sizes = |sizes: [u32; 3]| {
        let used = sizes.iter().rposition(|&size| size > 1).unwrap_or(0);
        let sizes: Vec<_> = sizes[..=used].iter().map(u32::to_string).collect();
        sizes.join("x")
    };
    format!("{} / {}", sizes(shape.grid), sizes(shape.workgroup))
}
