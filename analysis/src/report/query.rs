//! What a report is asked: which dispatches to look at, and how to group them into rows.

use crate::timeline::definitions::Wanted;

/// What a row stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    Kernel,
    /// An op that the program named, or else an inferred call.
    Op,
    /// An inferred call, apart for each op that the program named around it.
    Call,
    /// The inferred calls of one layer of the model.
    Layer,
}

impl By {
    pub const ALL: [Self; 4] = [Self::Kernel, Self::Op, Self::Call, Self::Layer];

    /// As `--by` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Op => "op",
            Self::Call => "call",
            Self::Layer => "layer",
        }
    }

    /// Whether its rows are made of inferred calls alone.
    pub fn is_of_calls(self) -> bool {
        matches!(self, Self::Call | Self::Layer)
    }

    /// What a row's [`related`](super::Row::related) names are.
    pub fn other(self) -> Self {
        match self {
            Self::Kernel => Self::Op,
            Self::Op | Self::Call => Self::Kernel,
            Self::Layer => Self::Call,
        }
    }
}

/// What tells rows apart, besides their names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Split {
    /// By an op's shape, or a kernel's grid and workgroup.
    pub shape: bool,
    /// By the role of an inferred call's tensor, such as `ffn_gate`.
    pub role: bool,
    pub phase: bool,
    pub gpu: bool,
    /// By rank, or by process where there are no ranks.
    pub rank: bool,
}

impl Split {
    /// Every list, split in this way.
    pub fn groupings(self) -> [Grouping; By::ALL.len()] {
        By::ALL.map(|by| Grouping { by, split: self })
    }
}

/// One list of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grouping {
    pub by: By,
    pub split: Split,
}

/// What to report on. The default keeps everything, with one row for each name.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The list that the caller will show. A summary has every list in any case.
    pub by: Option<By>,
    /// Gives a name several rows.
    pub split: Split,
    /// Further lists to work out in the same pass, for [`Summary::rows_of`](super::Summary::rows_of).
    pub more_groupings: Vec<Grouping>,
    /// Gives each row its [`Shapes`](super::Shapes).
    pub lists_shapes: bool,
    /// Keeps rows whose name holds one of these texts, in any case. `*` stands for anything.
    pub names: Vec<String>,
    /// Keeps the work of these phases.
    pub phases: Vec<String>,
    /// Keeps the work of these GPUs, by their ordinals.
    pub gpus: Vec<u32>,
    /// Keeps the work launched from this time, counted from the start of each process's recording.
    pub from_ns: Option<u64>,
    /// Keeps the work launched before this time.
    pub to_ns: Option<u64>,
    /// Keeps the work of the steps from the first number to the second.
    pub steps: Option<(u64, u64)>,
    /// The range around each step, or a kernel that ends each. By default steps are sought.
    pub step_name: Option<String>,
    /// Fills [`Steps::list`](super::Steps::list), whose memory grows with the run.
    pub lists_steps: bool,
}

impl Query {
    pub(super) fn keeps_name(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|pattern| holds(name, pattern))
    }

    pub(super) fn keeps_phase(&self, phase: &str) -> bool {
        self.phases.is_empty() || self.phases.iter().any(|wanted| wanted == phase)
    }

    pub(super) fn keeps_gpu(&self, ordinal: u32) -> bool {
        self.gpus.is_empty() || self.gpus.contains(&ordinal)
    }

    /// The filters as they were typed; empty if there are none.
    pub fn filters(&self) -> String {
        let names = self.names.iter().map(|name| format!("--name {name}"));
        let phases = self.phases.iter().map(|phase| format!("--phase {phase}"));
        let gpus = self.gpus.iter().map(|gpu| format!("--gpu {gpu}"));
        let all = names.chain(phases).chain(gpus).chain(self.time_filters());
        Vec::from_iter(all).join(" ")
    }

    pub(super) fn time_filters(&self) -> Vec<String> {
        let seconds = |flag, ns: Option<u64>| Some(format!("{flag} {}s", ns? as f64 / 1e9));
        let steps = self.steps.map(|steps| match steps {
            (first, u64::MAX) => format!("--steps {first}.."),
            (first, last) if first == last => format!("--steps {first}"),
            (first, last) => format!("--steps {first}..{last}"),
        });
        let times = [seconds("--from", self.from_ns), seconds("--to", self.to_ns)];
        times.into_iter().chain([steps]).flatten().collect()
    }

    pub(super) fn wanted(&self) -> Wanted {
        Wanted {
            phases: self.phases.clone(),
            gpus: self.gpus.clone(),
            step_name: self.step_name.clone(),
            lists_steps: self.lists_steps,
            step_numbers: None,
        }
    }
}

/// Kernel names are full of the characters of regular expressions, so only `*` is special. A
/// shortened name's `…` is taken for one, so that names can be pasted from a table.
fn holds(name: &str, pattern: &str) -> bool {
    let (name, pattern) = (name.to_lowercase(), pattern.to_lowercase());
    let mut pieces = pattern.split(['*', '…']);
    let after = |rest: &'_ str, piece: &str| Some(rest.find(piece)? + piece.len());
    pieces
        .try_fold(0, |at, piece| Some(at + after(&name[at..], piece)?))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::holds;

    #[test]
    fn patterns_match_pieces_in_order() {
        let name = "void mul_mat_q<(ggml_type)12, 128>(char const*)";
        for pattern in [
            "MUL_MAT",
            "q<(ggml_type)12",
            "mul*128",
            "mul_mat_q<(gg…>",
            "",
        ] {
            assert!(holds(name, pattern), "{pattern}");
        }
        for pattern in ["128*mul", "mul.mat", "void*void"] {
            assert!(!holds(name, pattern), "{pattern}");
        }
    }
}
