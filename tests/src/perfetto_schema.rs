//! Perfetto's own protobuf schema, loaded at run time from the `.proto` files in `perfetto_protos`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use protobuf::descriptor::FileDescriptorSet;
use protobuf::reflect::{FileDescriptor, MessageDescriptor, ReflectValueRef};
use protobuf::{Message, MessageDyn};
use serde_json::Value;

use crate::{Run, cargo};

/// The descriptor of `Trace`, which leads to all the others.
pub fn trace() -> &'static MessageDescriptor {
    static TRACE: OnceLock<MessageDescriptor> = OnceLock::new();
    TRACE.get_or_init(|| {
        let compiled = tempfile::NamedTempFile::new().expect("cannot make a temporary file");
        let mut protoc = Command::new(protoc_bin_vendored::protoc_bin_path().expect("protoc"));
        protoc.current_dir(package_folder());
        protoc.args(["protos/perfetto/trace/trace.proto", "--include_imports"]);
        protoc.arg("--descriptor_set_out").arg(compiled.path());
        protoc.outcome().expect_success();

        let bytes = fs::read(compiled.path()).expect("protoc wrote no descriptors");
        let set = FileDescriptorSet::parse_from_bytes(&bytes).expect("protoc's descriptors");
        let files = FileDescriptor::new_dynamic_fds(set.file, &[]).expect("a whole schema");
        (files.iter())
            .find_map(|file| file.message_by_full_name(".perfetto.protos.Trace"))
            .expect("Perfetto's schema has no Trace")
    })
}

/// The packets of a trace, with the compressed ones left as they are.
#[track_caller]
pub fn packets(bytes: &[u8]) -> Vec<Box<dyn MessageDyn>> {
    let parsed = trace().parse_from_bytes(bytes).expect("a valid trace");
    let field = trace().field_by_name("packet").expect("Trace.packet");
    (field.get_repeated(&*parsed).into_iter())
        .map(|packet| packet.to_message().expect("a message").clone_box())
        .collect()
}

/// The value of a singular field, if the message sets it.
#[track_caller]
pub fn field<'a>(message: &'a dyn MessageDyn, name: &str) -> Option<ReflectValueRef<'a>> {
    let field = message.descriptor_dyn().field_by_name(name);
    field.expect("no such field").get_singular(message)
}

/// Cargo downloads the package if it has not yet.
fn package_folder() -> PathBuf {
    let mut metadata = cargo();
    metadata.args(["metadata", "--locked", "--format-version=1"]);
    metadata.args([
        "--filter-platform=host-tuple",
        "--features=rooftrace-tests/perfetto_protos",
    ]);
    let stdout = metadata.outcome().expect_success().stdout;
    let metadata: Value = serde_json::from_str(&stdout).expect("cargo prints JSON");
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages
        .find(|package| package["name"] == "perfetto_protos")
        .and_then(|package| package["manifest_path"].as_str());
    let folder = manifest.and_then(|path| Path::new(path).parent());
    folder.expect("cargo does not list perfetto_protos").into()
}
