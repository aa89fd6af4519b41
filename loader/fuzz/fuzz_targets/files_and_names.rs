//! Feeds any bytes to the loader as a library, a linker cache, a file name and a search path.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| rooftrace_loader::fuzz::check(bytes));
