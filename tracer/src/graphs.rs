//! HIP graphs: which op captured each node, and which capture a replay stands for.

pub mod calls;
pub mod capture;
mod hip;
mod order;
pub mod plan;
pub mod registry;
