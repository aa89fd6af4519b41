//! Compiles the simulated libraries and the player, which the crate then holds as bytes.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

#[path = "src/part.rs"]
mod part;

use part::Part;

const INCLUDE_FOLDERS: [&str; 3] = ["rocm/include", "rocm/common", "../sys/include"];

struct Builder {
    compiler: cc::Tool,
    folder: PathBuf,
    compiled: BTreeSet<PathBuf>,
}

fn main() {
    for input in ["rocm", "player", "../sys/include"] {
        println!("cargo::rerun-if-changed={input}");
    }
    // Optimised in every profile, because benchmarks run through it.
    let compiler = cc::Build::new()
        .opt_level(2)
        .debug(false)
        .pic(true)
        .warnings(false)
        .get_compiler();
    let mut builder = Builder {
        compiler,
        folder: env::var_os("OUT_DIR").expect("cargo sets it").into(),
        compiled: BTreeSet::new(),
    };
    let mut contents = String::from("[");
    for part in Part::ALL {
        let linked = builder.build(part);
        write!(contents, "include_bytes!({linked:?}),").expect("a string takes any text");
    }
    fs::write(builder.folder.join("contents.rs"), contents + "]").expect("cannot write to OUT_DIR");
}

impl Builder {
    /// Leaves `<key>.o`, and returns the linked file.
    fn build(&mut self, part: Part) -> PathBuf {
        let mut sources = sources_in(Path::new(part.source));
        sources.push("rocm/common/common.c".into());
        let objects: Vec<_> = (sources.iter())
            .map(|source| self.compile(source, part.define))
            .collect();
        let object = self.folder.join(format!("{}.o", part.key));
        let mut combine = self.compiler.to_command();
        run(combine
            .args(["-r", "-nostdlib", "-o"])
            .arg(&object)
            .args(objects));

        let linked = self.folder.join(part.key);
        let mut link = self.compiler.to_command();
        link.args(part.link_flags())
            .arg("-o")
            .arg(&linked)
            .arg(object);
        link.args(part.needs.iter().map(|need| self.folder.join(need.key)));
        link.arg("-Wl,--enable-new-dtags,--gc-sections");
        if part == Part::PLAYER {
            link.arg("-Wl,-rpath,$ORIGIN/../lib:$ORIGIN");
            link.arg("-Wl,--unresolved-symbols=ignore-in-shared-libs");
        } else {
            link.arg(format!("-Wl,-rpath,$ORIGIN,-soname,{}", part.soname));
        }
        run(&mut link);
        linked
    }

    /// A source that the macro cannot affect is compiled once for all the builds of its library.
    fn compile(&mut self, source: &Path, define: Option<&str>) -> PathBuf {
        let text = fs::read_to_string(source).expect("cannot read a source");
        let define = define.filter(|name| text.contains(name) || text.contains("offer_table("));
        let name = source.to_string_lossy().replace('/', "-");
        let object = (self.folder).join(format!("{name}{}.o", define.unwrap_or_default()));
        if self.compiled.insert(object.clone()) {
            let mut command = self.compiler.to_command();
            command.args([
                "-std=gnu11",
                "-D_GNU_SOURCE",
                "-fvisibility=hidden",
                "-Wall",
            ]);
            command.args(INCLUDE_FOLDERS.map(|folder| format!("-I{folder}")));
            command.args(define.map(|name| format!("-D{name}")));
            run(command.arg("-c").arg(source).arg("-o").arg(&object));
        }
        object
    }
}

fn sources_in(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else {
        return vec![path.into()];
    };
    let mut sources: Vec<_> = entries
        .map(|entry| entry.expect("cannot list the sources").path())
        .filter(|file| file.extension().is_some_and(|extension| extension == "c"))
        .collect();
    sources.sort();
    sources
}

fn run(command: &mut Command) {
    let output = command.output().expect("cannot start the C compiler");
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{messages}");
    for line in messages.lines() {
        println!("cargo::warning={line}");
    }
}
