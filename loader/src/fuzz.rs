//! What must hold for any bytes. The fuzz target and the property tests share it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::elf::Elf;
use crate::{alias, cache, linker, name, process};

/// Takes `bytes` as a library, as the linker's cache, as a file name and as a search path.
pub fn check(bytes: &[u8]) {
    match Elf::parse(bytes, None) {
        Ok(elf) => {
            let lists = [elf.soname, elf.rpath, elf.runpath];
            for text in lists.iter().flatten().chain(elf.needed.iter().take(8)) {
                assert!(!text.as_bytes().contains(&0));
                check_name(text);
            }
        }
        Err(defect) => assert!(!defect.to_string().contains(char::is_control)),
    }
    for (name, path) in cache::entries(bytes).take(64) {
        assert!(name.len() < bytes.len() && path.as_os_str().len() < bytes.len());
    }
    let name = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    check_name(OsStr::from_bytes(name));
}

fn check_name(text: &OsStr) {
    assert!(!name::shown(text).contains(char::is_control));
    if let Some(text) = text.to_str() {
        let stem = name::stem_of(text);
        let rebuilt = match name::version_of(text.as_ref(), stem) {
            None => stem.to_owned(),
            Some("") => format!("{stem}.so"),
            Some(version) => {
                assert!(name::major_of(text.as_ref(), stem).is_some());
                format!("{stem}.so.{version}")
            }
        };
        assert_eq!(rebuilt, text);
        let bare = format!("{stem}.so");
        assert!(name::preference(bare.as_ref(), stem) <= name::preference(text.as_ref(), stem));
    }
    for directory in linker::expand(text, Path::new("/origin")) {
        assert!(!directory.as_os_str().as_bytes().contains(&b'$'));
    }
    if text.len() < 4096 {
        let header = process::own_header().expect("the process has an ELF header");
        let image = alias::image(&header, text, text.as_ref());
        let elf = Elf::parse(&image[..], process::architecture()).expect("an alias is a library");
        assert_eq!(
            (elf.rpath.as_deref(), &elf.needed[..]),
            (Some(text), &[text.to_owned()][..])
        );
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_damaged_library_is_read_or_refused(
            changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..6),
            missing_bytes in prop_oneof![4 => Just(0), 1 => 0..400usize],
        ) {
            let header = process::own_header().unwrap();
            let mut image = alias::image(&header, "liba.so.1".as_ref(), "/lib".as_ref());
            image.truncate(image.len().saturating_sub(missing_bytes).max(1));
            if missing_bytes > 0 {
                let defect = Elf::parse(&image[..], None).unwrap_err();
                prop_assert!(defect.to_string().starts_with("is cut short"), "{defect}");
            }
            for (index, byte) in changes {
                *index.get_mut(&mut image) = byte;
            }
            check(&image);
        }

        #[test]
        fn any_name_is_split_without_loss(name in r"(lib|\.so|\.|[0-9]{1,25}|git|\$ORIGIN|[$:/é\n]){0,8}") {
            check(name.as_bytes());
        }
    }
}
