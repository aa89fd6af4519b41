//! An outer op's inclusive time and cost, from a recording to its report.

use rooftrace_tests::on_each_backend;
use serde_json::json;

use crate::support::recorded_on;

on_each_backend!(an_outer_op_has_what_lies_within_it_eagerly_and_in_a_replay);

fn an_outer_op_has_what_lies_within_it_eagerly_and_in_a_replay(backend: &str) {
    let layer = "op layer; op norm flops=1; launch norm; end; \
                 op ffn flops=100; op gemm flops=40; launch gemm 2; end; end; end";
    let eager = format!("init; repeat 3; op step; {layer}; launch sample; end; end; sync");
    let replayed = format!(
        "init; op setup; capture 0; {layer}; end; end; \
         repeat 3; op step; replay 0; launch sample; end; end; sync"
    );
    for script in [eager, replayed] {
        let report = recorded_on(backend, &script).report();
        let kernel_ns = |name| report.kernel(name)["duration_ns"].as_u64().unwrap();
        let [norm_ns, gemm_ns, sample_ns] = ["norm", "gemm", "sample"].map(kernel_ns);
        for (op, expected) in [
            ("gemm", json!([6, gemm_ns, 120, false])),
            ("ffn", json!([6, gemm_ns, 300, false])),
            ("layer", json!([9, norm_ns + gemm_ns, 303, false])),
            (
                "step",
                json!([12, norm_ns + gemm_ns + sample_ns, 303, true]),
            ),
        ] {
            let fields = ["dispatches", "duration_ns", "flops", "cost_is_lower_bound"];
            let found = fields.map(|field| &report.op(op)[format!("inclusive_{field}")]);
            assert_eq!(json!(found), expected, "{op} in {script}");
        }
        assert_eq!(report.op("layer")["duration_ns"], 0);
        let nodes = report.rows("op_tree").iter();
        let mut tree = Vec::from_iter(nodes.map(|it| format!("{} {}", it["depth"], it["name"])));
        tree.sort();
        let expected = r#"0 "step", 1 "layer", 2 "ffn", 2 "norm", 3 "gemm""#;
        assert_eq!(tree.join(", "), expected, "{script}");
    }
}
