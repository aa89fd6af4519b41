//! Bindings to AMD's rocprofiler-sdk, resolved at run time.
