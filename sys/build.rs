//! Tells the crate where its bindings are, and with the `bindgen` feature generates them first.

use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(not(feature = "bindgen"))]
    let folder = committed_folder();
    #[cfg(feature = "bindgen")]
    let folder = generate::bindings();
    println!("cargo::rustc-env=SDK_BINDINGS={}", folder.display());
}

fn folder_from_cargo(variable: &str) -> PathBuf {
    std::env::var_os(variable).expect("cargo sets it").into()
}

fn committed_folder() -> PathBuf {
    folder_from_cargo("CARGO_MANIFEST_DIR").join("src/generated")
}

#[cfg(feature = "bindgen")]
mod generate {
    use std::collections::BTreeSet;
    use std::env;
    use std::path::PathBuf;

    use bindgen::{Builder, CodegenConfig};

    const OWN_HEADER: &str = include_str!("include/sdk.h");

    /// Returns the folder that it wrote.
    pub fn bindings() -> PathBuf {
        println!("cargo::rerun-if-env-changed=ROCM_PATH");
        println!("cargo::rerun-if-env-changed=SDK_SYS_REGENERATE");
        let (input, folder) = if env::var_os("SDK_SYS_REGENERATE").is_some() {
            let input = Builder::default().header("include/sdk.h");
            (input, super::committed_folder())
        } else {
            (installed_headers(), super::folder_from_cargo("OUT_DIR"))
        };
        let builder = input
            .allowlist_item(used_names())
            .opaque_type("rocprofiler_hip_api_(args|retval)_t")
            .no_debug("rocprofiler_callback_tracing_hip_api_data_t")
            .generate_comments(false)
            .prepend_enum_name(false)
            .derive_default(true)
            .use_core()
            .rust_edition(bindgen::RustEdition::Edition2024);
        for (file, items) in [
            ("types.rs", CodegenConfig::TYPES | CodegenConfig::VARS),
            ("functions.rs", CodegenConfig::FUNCTIONS),
        ] {
            let generated = builder.clone().with_codegen_config(items).generate();
            let generated = generated.expect("bindgen cannot read the headers");
            let written = generated.write_to_file(folder.join(file));
            written.expect("cannot write the bindings");
        }
        folder
    }

    fn installed_headers() -> Builder {
        let rocm = PathBuf::from(env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into()));
        let include = rocm.join("include");
        let mut builder = Builder::default()
            .clang_arg(format!("-I{}", include.display()))
            .clang_arg("-D__HIP_PLATFORM_AMD__");
        for name in ["rocprofiler.h", "registration.h"] {
            let header = include.join("rocprofiler-sdk").join(name);
            assert!(
                header.is_file(),
                "{} is missing: set ROCM_PATH to a ROCm that has rocprofiler-sdk's headers, \
                 or build without the `bindgen` feature",
                header.display()
            );
            println!("cargo::rerun-if-changed={}", header.display());
            builder = builder.header(header.to_string_lossy());
        }
        builder
    }

    /// A pattern for every SDK name in our own header.
    fn used_names() -> String {
        let names: BTreeSet<&str> = OWN_HEADER
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|word| word.starts_with("rocprofiler_"))
            .collect();
        Vec::from_iter(names).join("|")
    }
}
