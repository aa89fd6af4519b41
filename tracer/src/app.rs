//! What runs on the application's threads. Once a thread is warm, its ops and launches take no
//! lock, allocate nothing and make no system call. Setting the phase and starting a ROCTx range
//! each take a short lock.

pub mod capture_observer;
pub mod clock;
pub mod entry;
pub mod hip_calls;
pub mod inferred;
pub mod label;
pub mod launch;
pub mod launch_id;
pub mod ops;
pub mod phases;
pub mod ranges;
pub mod ring;
pub mod state;
pub mod thread;
pub mod thread_queue;
