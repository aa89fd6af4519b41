//! The demo's workload, as a script for the simulation's player: a model of 8 billion f16
//! weights reads a prompt and then decodes. Each kernel's efficiency is made up.

use std::fmt::Write;

use rooftrace_roofline::Cost;
use rooftrace_roofline::models::{Attention, DataType, Elementwise, Matmul, Norm, Softmax};
use rooftrace_sim::escape;

const LAYERS: u64 = 32;
const HIDDEN: u64 = 4096;
const FEED_FORWARD: u64 = 14336;
const HEADS: u64 = 32;
const KEY_HEADS: u64 = 8;
const HEAD_SIZE: u64 = HIDDEN / HEADS;
const VOCABULARY: u64 = 128_256;
const PROMPT_TOKENS: u64 = 2048;

/// About those of the simulated MI300X.
const FLOPS_PER_NS: f64 = 1_300_000.0;
const BYTES_PER_NS: f64 = 5300.0;
const START_UP_NS: f64 = 2000.0;

/// The simulated GPU never waits, so the player lets the collector catch up this often.
const STEPS_BETWEEN_FLUSHES: u64 = 32;

/// An op of one kernel.
struct Step {
    name: &'static str,
    kernel: &'static str,
    shape: String,
    workgroups: u64,
    cost: Cost,
    share_of_roof: f64,
}

fn product(name: &'static str, tokens: u64, outputs: u64, inputs: u64, shares: [f64; 2]) -> Step {
    let is_decode = tokens == 1;
    Step {
        name,
        kernel: if is_decode {
            "_Z4gemvIDF16_EvPKT_S2_PS0_ii"
        } else {
            "_Z4gemmIDF16_Li256ELi128EEvPKT_S2_PS0_iii"
        },
        shape: format!("{tokens}x{outputs}x{inputs}"),
        workgroups: tokens.div_ceil(256) * outputs / if is_decode { 8 } else { 128 },
        cost: Matmul::new(tokens, outputs, inputs, DataType::F16).cost(),
        share_of_roof: shares[usize::from(is_decode)],
    }
}

fn by_rows(name: &'static str, kernel: &'static str, [rows, width]: [u64; 2], cost: Cost) -> Step {
    Step {
        name,
        kernel,
        shape: format!("{rows}x{width}"),
        workgroups: rows,
        cost,
        share_of_roof: 0.6,
    }
}

fn norm(tokens: u64) -> Step {
    let cost = Norm::rms(tokens, HIDDEN, DataType::F16).cost();
    by_rows(
        "rms_norm",
        "_Z8rms_normPKDF16_S0_PDF16_i",
        [tokens, HIDDEN],
        cost,
    )
}

fn layer(tokens: u64) -> Vec<Step> {
    let attention = Attention::new(tokens, PROMPT_TOKENS, HEADS, HEAD_SIZE, DataType::F16);
    let gate = Elementwise::new(tokens * FEED_FORWARD, DataType::F16)
        .inputs(2)
        .flops_each(5);
    vec![
        norm(tokens),
        product(
            "qkv_proj",
            tokens,
            HIDDEN + 2 * KEY_HEADS * HEAD_SIZE,
            HIDDEN,
            [0.47, 0.71],
        ),
        Step {
            name: "attention",
            kernel: "_Z15flash_attentionILi128EEvPKDF16_S1_S1_PDF16_i",
            shape: format!("{tokens}x{PROMPT_TOKENS}x{HEADS}x{HEAD_SIZE}"),
            workgroups: HEADS * tokens.div_ceil(128),
            cost: attention.kv_heads(KEY_HEADS).cost(),
            share_of_roof: if tokens == 1 { 0.06 } else { 0.24 },
        },
        product("out_proj", tokens, HIDDEN, HIDDEN, [0.45, 0.66]),
        norm(tokens),
        product(
            "gate_up_proj",
            tokens,
            2 * FEED_FORWARD,
            HIDDEN,
            [0.52, 0.82],
        ),
        by_rows(
            "silu_mul",
            "_Z8silu_mulPKDF16_PDF16_i",
            [tokens, FEED_FORWARD],
            gate.cost(),
        ),
        product("down_proj", tokens, HIDDEN, FEED_FORWARD, [0.49, 0.58]),
    ]
}

fn forward_pass(tokens: u64) -> Vec<Step> {
    let softmax = Softmax::new(1, VOCABULARY, DataType::F32).cost();
    let head = [
        norm(1),
        product("lm_head", 1, VOCABULARY, HIDDEN, [0.85; 2]),
        by_rows("softmax", "_Z7softmaxPKfPfi", [1, VOCABULARY], softmax),
    ];
    (0..LAYERS)
        .flat_map(|_| layer(tokens))
        .chain(head)
        .collect()
}

pub fn dispatches_per_step() -> u64 {
    forward_pass(1).len() as u64
}

/// A pass that stops after `dispatches`.
fn pass_script(name: &str, tokens: u64, dispatches: u64) -> String {
    if dispatches == 0 {
        return String::new();
    }
    let mut script = format!("op {name}\n");
    for step in forward_pass(tokens).iter().take(dispatches as usize) {
        let Step {
            name,
            shape,
            workgroups,
            ..
        } = step;
        let (flops, bytes) = (step.cost.flops.unwrap_or(0), step.cost.bytes.unwrap_or(0));
        let roof_ns = (flops as f64 / FLOPS_PER_NS).max(bytes as f64 / BYTES_PER_NS);
        let ns = (START_UP_NS + roof_ns / step.share_of_roof) as u64;
        let (kernel, precision) = (
            escape(step.kernel),
            step.cost.precision.map_or("f32", |known| known.name()),
        );
        _ = writeln!(
            script,
            "kernel k name={kernel} ns={ns} jitter=4 grid={workgroups} block=256 vgprs=64\n\
             op {name} flops={flops} bytes={bytes} precision={precision} shape={shape}; launch k; end"
        );
    }
    script + "sync; end\n"
}

pub fn script(dispatches: u64) -> String {
    let per_step = dispatches_per_step();
    let decoded = dispatches.saturating_sub(per_step);
    let (steps, step) = (decoded / per_step, pass_script("token", 1, per_step));
    format!(
        "init; stream 1\n\
         call rooftrace_set_phase prefill\n{}\
         call rooftrace_set_phase decode\n\
         repeat {}; repeat {STEPS_BETWEEN_FLUSHES}\n{step}end; check rooftrace_flush; end\n\
         repeat {}\n{step}end\n{}",
        pass_script("prompt", PROMPT_TOKENS, dispatches),
        steps / STEPS_BETWEEN_FLUSHES,
        steps % STEPS_BETWEEN_FLUSHES,
        pass_script("token", 1, decoded % per_step),
    )
}
