//! The driver, its device files and the GPUs.

use std::path::Path;

use rooftrace_format::Gpu;
use rooftrace_loader::rocm::{ObstacleKind, gpu_obstacles};

use super::checklist::{Checklist, Topic};

/// `gpus` are those that the test recording saw.
pub fn examine(gpus: &[Gpu], list: &mut Checklist) {
    let obstacles = gpu_obstacles();
    let of = |kind| obstacles.iter().find(|obstacle| obstacle.kind == kind);
    let (driver, access) = (of(ObstacleKind::Driver), of(ObstacleKind::Access));
    let is_emulated = match driver.or(access) {
        Some(_) => !gpus.is_empty(),
        None => !Path::new("/dev/kfd").exists(),
    };
    if is_emulated {
        list.skip(Topic::Driver, "an emulated GPU needs none");
        list.skip(Topic::Access, "an emulated GPU needs no /dev/kfd");
    } else if let Some(obstacle) = driver {
        list.fail(Topic::Driver, &obstacle.cause, &obstacle.fix);
        list.skip(Topic::Access, "/dev/kfd needs the driver");
    } else {
        list.pass(Topic::Driver, "amdgpu is loaded");
        match access {
            Some(obstacle) => list.fail(Topic::Access, &obstacle.cause, &obstacle.fix),
            None => list.pass(Topic::Access, "this user may open /dev/kfd and a GPU"),
        };
    }

    for gpu in gpus {
        let (ordinal, arch, product) = (gpu.ordinal, &gpu.arch, &gpu.product);
        let units = gpu.compute_units;
        let summary = format!("GPU {ordinal}: {arch}, {product}, {units} compute units");
        list.pass(Topic::Gpus, &summary);
    }
    if let Some(obstacle) = of(ObstacleKind::Hidden) {
        list.fail(Topic::Gpus, &obstacle.cause, &obstacle.fix);
    } else if gpus.is_empty() {
        list.skip(Topic::Gpus, "none was seen, as nothing was recorded");
    }
}
