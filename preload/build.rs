fn main() {
    // The SDK and our threads call into this library until the process is gone.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librooftrace_preload.so");
}
