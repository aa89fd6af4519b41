//! Whether `--cpu` would work. Tracing does not depend on it, so nothing here fails.

use super::checklist::{Checklist, Topic};
use crate::run::cpu;

pub fn examine(list: &mut Checklist) {
    match cpu::check() {
        Ok(()) => list.pass(Topic::Stacks, "`run --cpu` may sample host stacks"),
        Err(refusal) => {
            let summary = format!("`run --cpu` cannot sample: {}", refusal.cause);
            list.warn(Topic::Stacks, &summary, refusal.fix)
        }
    };
}
