//! The code that one process has mapped, and the walk of a sampled stack through it.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use foldhash::HashMap;
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{FrameAddress, Unwinder};

use super::binary::{Binary, VDSO};
use super::frames::{Frames, FunctionId, Role};
use super::perf_map::PerfMap;
use super::records::{MappedCode, Sample};
use crate::attach::process::Process;

const MAX_DEPTH: usize = 1024;
/// Past this many, the files that no process has mapped any more are closed.
const MAX_IDLE_BINARIES: usize = 128;
/// How many ancestors' perf maps a forked process looks into.
const MAX_INHERITED_MAPS: usize = 8;

/// What the walks of all processes share.
pub struct Walker {
    pub frames: Frames,
    pub run_start: SystemTime,
    /// By path and inode.
    binaries: HashMap<(PathBuf, u64), Rc<Binary>>,
    rules: CacheX86_64,
    /// It has no tables, and so follows frame pointers.
    for_generated_code: UnwinderX86_64<Vec<u8>>,
}

impl Walker {
    pub fn new() -> Self {
        Self {
            frames: Frames::default(),
            run_start: SystemTime::now(),
            binaries: HashMap::default(),
            rules: CacheX86_64::new(),
            for_generated_code: UnwinderX86_64::new(),
        }
    }

    fn binary(&mut self, pid: u32, code: &MappedCode) -> Rc<Binary> {
        if self.binaries.len() > MAX_IDLE_BINARIES {
            self.binaries.retain(|_, it| Rc::strong_count(it) > 1);
        }
        let known = self.binaries.entry((code.path.clone(), code.inode));
        (known.or_insert_with(|| Rc::new(Binary::load(pid, code, self.run_start)))).clone()
    }
}

pub struct Walk {
    /// The innermost first.
    pub stack: Vec<FunctionId>,
    /// It ended at an address where nothing is known to be mapped.
    pub met_unknown_code: bool,
}

struct Mapping {
    code: MappedCode,
    /// It is read when a sample first needs it.
    binary: OnceCell<Rc<Binary>>,
}

pub struct AddressSpace {
    pid: u32,
    /// The parts that later mappings have not replaced: by their starts, with their ends.
    mappings: BTreeMap<u64, (u64, Rc<Mapping>)>,
    /// Its own, and then those of the processes that it was forked from.
    perf_maps: Vec<Rc<RefCell<PerfMap>>>,
}

/// The registers of a trampoline's caller. A trampoline takes one word of the stack: as padding
/// or, in later Pythons, for the frame pointer.
fn leave_trampoline(
    registers: &mut UnwindRegsX86_64,
    read: impl Fn(u64) -> Result<u64, ()>,
) -> Option<u64> {
    let (sp, bp) = (registers.sp(), registers.bp());
    let return_address = read(sp.checked_add(8)?).ok()?;
    let callers_bp = if bp == sp { read(sp).ok()? } else { bp };
    *registers = UnwindRegsX86_64::new(return_address, sp + 16, callers_bp);
    Some(return_address)
}

impl AddressSpace {
    pub fn new(pid: u32) -> Self {
        Self {
            pid,
            mappings: BTreeMap::new(),
            perf_maps: vec![Rc::new(RefCell::new(PerfMap::of(pid)))],
        }
    }

    pub fn forked(&self, pid: u32) -> Self {
        let mut child = Self::new(pid);
        child.mappings = self.mappings.clone();
        let inherited = self.perf_maps.iter().take(MAX_INHERITED_MAPS);
        child.perf_maps.extend(inherited.cloned());
        child
    }

    pub fn remove_python_map(&self, run_start: SystemTime) {
        self.perf_maps[0].borrow_mut().remove_if_pythons(run_start);
    }

    /// The kernel does not tell of `munmap`, so a mapping lasts until another covers it.
    pub fn map(&mut self, code: MappedCode) {
        let (start, end) = (code.addresses.start, code.addresses.end);
        let below_end = self.mappings.range(..end).rev();
        let covered = below_end.take_while(|(_, (old_end, _))| *old_end > start);
        for (old_start, (old_end, old)) in Vec::from_iter(covered.map(|(&at, it)| (at, it.clone())))
        {
            self.mappings.remove(&old_start);
            if old_start < start {
                self.mappings.insert(old_start, (start, old.clone()));
            }
            if old_end > end {
                self.mappings.insert(end, (old_end, old));
            }
        }
        let binary = OnceCell::new();
        (self.mappings).insert(start, (end, Rc::new(Mapping { code, binary })));
    }

    /// Makes up for records of mappings that were lost, if the process still runs.
    pub fn reread(&mut self) {
        let all = Process { pid: self.pid }.mappings().unwrap_or_default();
        for it in all.into_iter().filter(|it| it.is_executable) {
            self.map(MappedCode {
                addresses: it.addresses,
                file_offset: it.file_offset,
                inode: it.inode,
                path: it.path,
            });
        }
    }

    fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        let (_, (end, mapping)) = self.mappings.range(..=address).next_back()?;
        (address < *end).then_some(mapping)
    }

    /// It goes as far as the sample's copy of the stack reaches.
    pub fn walk(&self, sample: &Sample, walker: &mut Walker) -> Walk {
        let mut registers = sample.registers;
        let mut read = |address: u64| {
            let offset = address.checked_sub(sample.registers.sp()).ok_or(())?;
            let word = sample
                .stack
                .get(offset as usize..)
                .and_then(<[u8]>::first_chunk);
            word.map(|word| u64::from_le_bytes(*word)).ok_or(())
        };
        let (mut stack, mut has_read_maps) = (Vec::new(), false);
        // A call may be the last instruction of its function, so callers are looked up a byte early.
        let mut next = Some(registers.ip());
        while let Some(address) = next.filter(|_| stack.len() < MAX_DEPTH)
            && let Some(Mapping { code, binary }) = self.mapping_at(address)
        {
            let is_innermost = stack.is_empty();
            let at = |address: u64| match is_innermost {
                true => FrameAddress::from_instruction_pointer(address),
                false => FrameAddress::ReturnAddress(
                    std::num::NonZero::<u64>::MIN.saturating_add(address),
                ),
            };
            let caller = if code.inode != 0 || code.path == Path::new(VDSO) {
                let binary = binary.get_or_init(|| walker.binary(self.pid, code));
                let offset = (address - code.addresses.start).wrapping_add(code.file_offset);
                let stated = binary.address_of(offset);
                stack.push(binary.function_at(stated, &mut walker.frames));
                let (frame, rules) = (at(stated.unwrap_or(0)), &mut walker.rules);
                (binary
                    .unwinder
                    .unwind_frame(frame, &mut registers, rules, &mut read))
                .ok()
                .flatten()
            } else {
                let mut maps = self.perf_maps.iter().map(|map| map.borrow_mut());
                if !std::mem::replace(&mut has_read_maps, true) {
                    maps.clone().for_each(|mut map| map.refresh());
                }
                let generated = maps.find_map(|mut map| map.code_at(address, &mut walker.frames));
                let nameless = || walker.frames.function("", "[generated]", Role::Native);
                stack.push(generated.as_ref().map_or_else(nameless, |it| it.function));
                match generated.is_some_and(|it| it.is_trampoline) {
                    // It may not have moved the stack pointer yet, or have moved it back.
                    true if is_innermost => None,
                    true => leave_trampoline(&mut registers, read),
                    false => (walker.for_generated_code)
                        .unwind_frame(at(address), &mut registers, &mut walker.rules, &mut read)
                        .ok()
                        .flatten(),
                }
            };
            next = caller.and_then(|address| address.checked_sub(1));
        }
        Walk {
            met_unknown_code: next.is_some() && stack.len() < MAX_DEPTH,
            stack,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_of_trampoline_give_their_callers_registers() {
        let read = |address| {
            [(0x100, 0x777), (0x108, 0xabc)]
                .iter()
                .find(|it| it.0 == address)
                .map(|it| it.1)
                .ok_or(())
        };
        for (bp, callers_bp) in [(0x42, 0x42), (0x100, 0x777)] {
            let mut registers = UnwindRegsX86_64::new(1, 0x100, bp);
            assert_eq!(leave_trampoline(&mut registers, read), Some(0xabc));
            assert_eq!((registers.sp(), registers.bp()), (0x110, callers_bp));
        }
    }

    #[test]
    fn a_mapping_replaces_only_what_it_covers() {
        let mut space = AddressSpace::new(0);
        for (inode, addresses) in [(1, 10..50), (2, 60..70), (3, 20..30), (4, 45..80)] {
            space.map(MappedCode {
                addresses,
                file_offset: 0,
                inode,
                path: PathBuf::new(),
            });
        }
        let inode_at = |address| space.mapping_at(address).map_or(0, |it| it.code.inode);
        assert_eq!(
            [9, 19, 20, 30, 45, 65, 80].map(inode_at),
            [0, 1, 3, 1, 4, 4, 0]
        );
    }
}
