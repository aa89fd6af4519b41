//! Traces whose contents are known.

use rooftrace_format::*;

pub const SECOND_NS: u64 = 1_000_000_000;
pub const NOON_UNIX_NS: u64 = 1_800_000_000 * SECOND_NS;
pub const GEMM: &str = "void gemm<\"a\", 'b'>(float*, int)";
pub const FORMULA: &str = "=cmd|' /C calc'!A0";

pub struct Trace {
    writer: Writer<Vec<u8>>,
    now_ns: u64,
    launches: u64,
    tid: u32,
}

impl Trace {
    /// A rank that began at noon, when its host had been up for that long. All have one pid.
    pub fn begin(run: &str, host: &str, rank: u32, uptime_s: u64) -> Self {
        let mut trace = Self {
            writer: Writer::new(Vec::new()),
            now_ns: uptime_s * SECOND_NS,
            launches: 0,
            tid: 100,
        };
        trace.add(Event::Process(&Process {
            pid: 100,
            host: host.into(),
            rank: Some(rank),
            run_id: run.into(),
            program: "serve".into(),
            start_ns: trace.now_ns,
            start_unix_ns: NOON_UNIX_NS,
            ..Process::default()
        }));
        trace.add(Event::Gpu(&Gpu {
            node: 2,
            arch: "gfx942".into(),
            product: "AMD Instinct MI300X".into(),
            compute_units: 304,
            clock_mhz: 2100,
            ..Gpu::default()
        }));
        for name in [GEMM, FORMULA] {
            trace.add(Event::Kernel(&Kernel {
                name: name.into(),
                ..Kernel::default()
            }));
        }
        for name in ["", "ffn"] {
            trace.add(Event::Class(&Class {
                name: name.into(),
                ..Class::default()
            }));
        }
        trace
    }

    pub fn add(&mut self, event: Event<'_>) {
        self.writer.write(event).unwrap();
    }

    /// A call of `ffn` with 1,000,003 FLOPs and 4,099 bytes. It launches `GEMM` for 701 ns and
    /// `FORMULA` for 200 ns, starting 100 ns in.
    pub fn step(&mut self) -> &mut Self {
        self.step_with(false)
    }

    /// The same, with 512 × 8 FLOPs counted for `GEMM`, which makes it 40 ns slower.
    pub fn counted_step(&mut self) -> &mut Self {
        let values = [
            ("SQ_INSTS_VALU_MFMA_MOPS_BF16", 8.0),
            ("TCC_EA0_WRREQ_sum", 3.0),
        ];
        self.step_with(true).add(Event::Counters(&CounterSample {
            class: None,
            values: values.map(|(name, value)| (name.into(), value)).into(),
            ..CounterSample::default()
        }));
        self
    }

    fn step_with(&mut self, counted: bool) -> &mut Self {
        let launches = [self.launches + 1, self.launches + 2];
        self.launches += 2;
        let gemm_from_ns = if counted { 60 } else { 100 };
        for (kernel, from_ns, to_ns) in [(0, gemm_from_ns, 801), (1, 801, 1001)] {
            self.add(Event::Dispatch(&Dispatch {
                interval: Interval {
                    start_ns: self.now_ns + from_ns,
                    end_ns: self.now_ns + to_ns,
                },
                kernel,
                origin: Origin {
                    class: 1,
                    tid: self.tid,
                    launch: launches[kernel as usize],
                    ..Origin::default()
                },
                serialised: counted && kernel == 0,
                ..Dispatch::default()
            }));
        }
        self.add(Event::Op(Op {
            start_ns: self.now_ns + 10,
            end_ns: self.now_ns + 50,
            tid: self.tid,
            class: 1,
            flops: Some(1_000_003),
            bytes: Some(4_099),
            launches: &launches,
            ..Op::default()
        }));
        self.now_ns += 2000;
        self
    }

    pub fn steps(&mut self, count: usize) -> &mut Self {
        (0..count).fold(self, |trace, _| trace.step())
    }

    pub fn reset(&mut self) -> &mut Self {
        self.add(Event::Marker(&Marker {
            kind: MarkerKind::Reset.into(),
            time_ns: self.now_ns,
        }));
        self
    }

    /// The file so far, as a kill would leave it.
    pub fn flush(&mut self) -> Vec<u8> {
        self.writer.flush().unwrap();
        self.writer.get_ref().clone()
    }

    pub fn end(&mut self) -> Vec<u8> {
        self.add(Event::End);
        self.flush()
    }
}
