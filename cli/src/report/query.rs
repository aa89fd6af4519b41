//! What a report is asked: which dispatches to look at, and how to group them into rows.

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum By {
    Kernel,
    Op,
}

impl By {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Op => "op",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Kernel => Self::Op,
            Self::Op => Self::Kernel,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Facet {
    /// An op's shape, or a kernel's grid and workgroup
    Shape,
    Phase,
    Gpu,
    /// Or the process, where there are no ranks
    Rank,
    /// One row for each name
    None,
}

/// What tells rows apart, besides their names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Split {
    pub shape: bool,
    pub phase: bool,
    pub gpu: bool,
    pub rank: bool,
}

impl Split {
    pub fn groupings(self) -> [Grouping; 2] {
        [By::Kernel, By::Op].map(|by| Grouping { by, split: self })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grouping {
    pub by: By,
    pub split: Split,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Selection")]
pub struct Query {
    /// List kernels or ops [default: ops, if any launched a kernel]
    #[arg(long, value_enum)]
    pub by: Option<By>,

    /// Give a name one row for each of these
    #[arg(long, value_enum, value_delimiter = ',', value_name = "FACET,...")]
    split: Vec<Facet>,

    /// Keep rows whose name holds this text, in any case; `*` stands for anything. May be repeated
    #[arg(long = "name", value_name = "TEXT")]
    pub names: Vec<String>,

    /// Keep the work of this phase. May be repeated
    #[arg(long = "phase", value_name = "NAME")]
    pub phases: Vec<String>,

    /// Keep the work of these GPUs, by their numbers in the report
    #[arg(long = "gpu", value_name = "N,...", value_delimiter = ',')]
    pub gpus: Vec<u32>,
}

impl Query {
    /// One op is often compute-bound in prefill and memory-bound in decode, and their blend is
    /// neither.
    pub fn split_by_phase_by_default(mut self) -> Self {
        if self.split.is_empty() && self.phases.len() != 1 {
            self.split.push(Facet::Phase);
        }
        self
    }

    pub fn split(&self) -> Split {
        let has = |facet| self.split.contains(&facet);
        Split {
            shape: has(Facet::Shape),
            phase: has(Facet::Phase),
            gpu: has(Facet::Gpu),
            rank: has(Facet::Rank),
        }
    }

    pub fn keeps_name(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|pattern| holds(name, pattern))
    }

    pub fn keeps_phase(&self, phase: &str) -> bool {
        self.phases.is_empty() || self.phases.iter().any(|wanted| wanted == phase)
    }

    pub fn keeps_gpu(&self, ordinal: u32) -> bool {
        self.gpus.is_empty() || self.gpus.contains(&ordinal)
    }

    /// The filters as they were typed; empty if there are none.
    pub fn filters(&self) -> String {
        let names = self.names.iter().map(|name| format!("--name {name}"));
        let phases = self.phases.iter().map(|phase| format!("--phase {phase}"));
        let gpus = self.gpus.iter().map(|gpu| format!("--gpu {gpu}"));
        let all: Vec<_> = names.chain(phases).chain(gpus).collect();
        all.join(" ")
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
