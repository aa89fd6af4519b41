//! The names that programs give to the range around one step.

/// After `normalised`. `forward` is left out, since each module of a model has one.
const NAMES: [&str; 9] = [
    "step",
    "token",
    "iter",
    "iteration",
    "prompt",
    "prefill",
    "decode",
    "profilerstep",
    VLLM,
];
const WORDS_BEFORE_STEP: [&str; 8] = [
    "prefill",
    "decode",
    "generation",
    "inference",
    "engine",
    "model",
    "train",
    "training",
];
const VLLM: &str = "executecontextgeneration";

/// Without case, numbers and punctuation, so that `Step 7` is `step`.
fn normalised(name: &str) -> String {
    let letters = name.replace("<n>", "");
    let letters = letters.chars().filter(|letter| letter.is_alphabetic());
    letters.flat_map(char::to_lowercase).collect()
}

/// How the slices of a range tell their phase, where the program has set none.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Fixed(&'static str),
    /// By vLLM's counts of requests.
    ByRequests,
}

pub fn is_usual(name: &str) -> bool {
    if name.len() > 64 {
        return false;
    }
    let letters = normalised(name);
    let word = letters.strip_suffix("step");
    NAMES.contains(&&*letters)
        || word.is_some_and(|word| WORDS_BEFORE_STEP.contains(&word))
        || name.starts_with("step[")
}

/// Whether `--step-name` means this range. `iteration` means `iteration 7` too.
pub fn is_meant(wanted: &str, name: &str) -> bool {
    let is_counted = |rest: &str| normalised(rest).is_empty();
    !name.is_empty() && name.strip_prefix(wanted).is_some_and(is_counted)
}

pub fn phase(name: &str) -> Phase {
    Phase::Fixed(match &*normalised(name) {
        VLLM => return Phase::ByRequests,
        "decode" | "decodestep" | "stepdecode" => "decode",
        "prefill" | "prefillstep" | "stepextend" => "prefill",
        "stepmixed" => "mixed",
        _ => "",
    })
}

impl Phase {
    pub fn of_slice(self, attributes: &[(String, String)]) -> &'static str {
        let has_any = |kind: &str| attributes.iter().any(|(key, n)| key == kind && n != "0");
        match self {
            Self::Fixed(phase) => phase,
            Self::ByRequests => {
                match (has_any("context_requests"), has_any("generation_requests")) {
                    (true, true) => "mixed",
                    (true, false) => "prefill",
                    (false, true) => "decode",
                    (false, false) => "",
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_name_makes_a_step() {
        for name in ["Step 7", "iteration <n>", "decode_step", "step[DECODE]"] {
            assert!(is_usual(name), "{name}");
        }
        for name in ["tokenize", "Optimizer.step", "decode_attention", ""] {
            assert!(!is_usual(name), "{name}");
        }
        assert!(is_meant("round", "round <n>") && !is_meant("round", "round_trip"));
    }
}
