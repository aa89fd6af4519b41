//! Why the kernel does not let this process sample, and how to allow it.

use std::{fmt, fs, io};

use crate::attach::process::Process;

/// The bits of `CAP_SYS_ADMIN` and `CAP_PERFMON`.
const PERF_CAPABILITIES: u64 = 1 << 21 | 1 << 38;

#[derive(Debug)]
pub struct Refusal {
    pub cause: String,
    pub fix: &'static str,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cause, fix } = self;
        write!(f, "--cpu cannot sample stacks: {cause}\n  fix: {fix}")
    }
}

impl std::error::Error for Refusal {}

/// What decides whether a process may sample.
#[derive(Clone, Copy, Default)]
struct Policy {
    /// `None` if the kernel has no perf events.
    paranoid: Option<i32>,
    has_filter: bool,
    is_privileged: bool,
}

impl Policy {
    fn of_this_process() -> Self {
        let paranoid = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
        let status = Process::this().status().ok();
        let field = |name| status.as_ref()?.field(name);
        let capabilities = field("CapEff").and_then(|bits| u64::from_str_radix(bits, 16).ok());
        // The capabilities of a rootless container count for nothing here.
        let is_in_first_namespace = (Process::this().read("uid_map"))
            .map_or(true, |map| map.contains(&u32::MAX.to_string()));
        Self {
            paranoid: paranoid.ok().and_then(|text| text.trim().parse().ok()),
            has_filter: field("Seccomp") == Some("2"),
            is_privileged: is_in_first_namespace
                && capabilities.is_some_and(|bits| bits & PERF_CAPABILITIES != 0),
        }
    }

    fn explain(self, error: &io::Error) -> Refusal {
        let strict_level = (self.paranoid).filter(|level| *level > 2 && !self.is_privileged);
        let (cause, fix) = match (error.raw_os_error().unwrap_or(0), strict_level) {
            (libc::EMFILE, _) => (
                "it needs an open file for each CPU".into(),
                "raise `ulimit -n`",
            ),
            (libc::EPERM | libc::ENOSYS, _) if self.has_filter && self.paranoid.is_some() => (
                "a seccomp filter, such as a container's, forbids perf_event_open".into(),
                "start the container with `--cap-add PERFMON`, or with a seccomp profile that \
                 allows perf_event_open",
            ),
            (libc::EACCES | libc::EPERM, Some(level)) => (
                format!("kernel.perf_event_paranoid is {level}"),
                "run `sudo sysctl kernel.perf_event_paranoid=2` on the host",
            ),
            (libc::EACCES | libc::EPERM, None) => (
                format!("a security policy forbids perf_event_open: {error}"),
                "allow perf events in the SELinux or AppArmor policy, or in the sandbox",
            ),
            _ => (
                format!("this kernel cannot sample by the CPU clock: {error}"),
                "use a kernel with CONFIG_PERF_EVENTS, outside sandboxes such as gVisor",
            ),
        };
        Refusal { cause, fix }
    }
}

impl Refusal {
    pub(super) fn of_opening(error: &io::Error) -> Self {
        Policy::of_this_process().explain(error)
    }

    pub(super) fn of_mapping(error: &io::Error, bytes: usize) -> Self {
        let kib = bytes >> 10;
        match error.raw_os_error() {
            Some(libc::EPERM) => Self {
                cause: format!("its buffers of {kib} KiB pass the limit on locked memory"),
                fix: "raise `ulimit -l` (in Docker, `--ulimit memlock=-1`) or \
                      kernel.perf_event_mlock_kb, or end this user's other profilers",
            },
            _ => Self {
                cause: format!("its buffers of {kib} KiB cannot be mapped: {error}"),
                fix: "free some memory, or raise `ulimit -v`",
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remedy_is_for_the_rule_that_refused() {
        for (code, paranoid, has_filter, is_privileged, fix) in [
            (libc::EACCES, Some(4), false, false, "paranoid=2"),
            (libc::EACCES, Some(3), true, false, "paranoid=2"),
            (libc::EPERM, Some(4), true, false, "--cap-add PERFMON"),
            (libc::EACCES, Some(4), false, true, "SELinux"),
            (libc::EACCES, Some(2), false, false, "SELinux"),
            (libc::ENOSYS, None, true, false, "CONFIG_PERF_EVENTS"),
        ] {
            let policy = Policy {
                paranoid,
                has_filter,
                is_privileged,
            };
            let refusal = policy.explain(&io::Error::from_raw_os_error(code));
            assert!(refusal.fix.contains(fix), "{code} {paranoid:?}: {refusal}");
        }
    }
}
