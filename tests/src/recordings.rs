//! Real recordings, played through the simulated SDK.

use std::collections::HashMap;
use std::path::Path;

use crate::{Run, Sandbox, escape, shared};

pub fn read_csv(path: &Path) -> Vec<HashMap<String, String>> {
    let mut reader = csv::Reader::from_path(path).unwrap();
    reader.deserialize().map(Result::unwrap).collect()
}

/// Records llama.cpp's prefill. With `ops`, each dispatch is in an op whose cost follows from its grid.
pub fn play_llama_cpp(ops: bool) -> Option<Sandbox> {
    let mut script = String::new();
    for row in read_csv(&shared("data/gfx1151-llamacpp/prefill_kernel_trace.csv")?) {
        let number = |column: &str| row[column].parse::<u64>().unwrap();
        let block = ["X", "Y", "Z"].map(|axis| number(&format!("Workgroup_Size_{axis}")));
        let grid = ["X", "Y", "Z"].map(|axis| number(&format!("Grid_Size_{axis}")));
        let [x, y, z] = [0, 1, 2].map(|axis| grid[axis].div_ceil(block[axis]));
        script += &format!(
            "kernel k name={} start={} end={} grid={x},{y},{z} block={},{},{} lds={} scratch={} vgprs={}\n",
            escape(&row["Kernel_Name"]),
            row["Start_Timestamp"],
            row["End_Timestamp"],
            block[0],
            block[1],
            block[2],
            row["LDS_Block_Size"],
            row["Scratch_Size"],
            row["VGPR_Count"],
        );
        let items: u64 = grid.iter().product();
        script += &match ops {
            true => format!(
                "op op{} flops={} bytes={} precision=f16; launch k; end\n",
                row["Kernel_Id"],
                512 * items,
                8 * items
            ),
            false => "launch k\n".into(),
        };
    }
    let sandbox = Sandbox::new().env("ROCSIM_GPUS", "gfx1151");
    sandbox.preloaded(&script).outcome().expect_success();
    Some(sandbox)
}
