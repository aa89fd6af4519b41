//! A toy transformer layer in plain HIP, which the Rust example profiles.
//!
//! HIP is opened at run time, so that this builds without ROCm.

use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use libloading::Library;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Handle = *mut c_void;

pub const WIDTH: u64 = 64;
pub const HIDDEN: u64 = 128;

/// Calls a C function that returns 0 on success. It needs `unsafe`: nothing checks the types.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        type Function = unsafe extern "C" fn($($type),*) -> c_int;
        let status = $library.get::<Function>(stringify!($name))?($($argument),*);
        if status != 0 {
            return Err(format!("{} failed with status {status}", stringify!($name)).into());
        }
    }};
}

/// HIP and HIPRTC. Opening them does not start the GPU runtime.
#[derive(Clone, Copy)]
pub struct Hip {
    runtime: &'static Library,
    compiler: &'static Library,
}

fn open(name: &str) -> Result<&'static Library> {
    let rocm = std::env::var_os("ROCM_PATH").map_or("/opt/rocm".into(), PathBuf::from);
    let names = [format!("{name}.so"), format!("{name}.so.7")];
    let places = [PathBuf::new(), rocm.join("lib")];
    let mut paths = places
        .iter()
        .flat_map(|place| names.iter().map(|name| place.join(name)));
    // SAFETY: these libraries are made to be loaded at any time, and are never unloaded.
    let library = paths.find_map(|path| unsafe { Library::new(path) }.ok());
    let library = library.ok_or(format!("cannot load {name}: set ROCM_PATH to your ROCm"))?;
    Ok(Box::leak(Box::new(library)))
}

impl Hip {
    pub fn open() -> Result<Self> {
        Ok(Self {
            runtime: open("libamdhip64")?,
            compiler: open("libhiprtc")?,
        })
    }

    fn compile(self) -> Result<Handle> {
        let source = CString::new(include_str!("../common/kernels.hip"))?;
        let (mut program, mut module, mut bytes) = (null_mut(), null_mut(), 0);
        // SAFETY: the types are those of HIP's headers, and the code has the size that it gave.
        unsafe {
            call!(self.compiler, hiprtcCreateProgram(
                &mut program => *mut Handle, source.as_ptr() => *const c_char,
                c"kernels.hip".as_ptr() => *const c_char,
                0 => c_int, null() => *const Handle, null() => *const Handle));
            call!(self.compiler, hiprtcCompileProgram(
                program => Handle, 0 => c_int, null() => *const Handle));
            call!(self.compiler, hiprtcGetCodeSize(program => Handle, &mut bytes => *mut usize));
            // HIP may read the code for as long as the module is loaded.
            let code = vec![0_u8; bytes].leak().as_mut_ptr();
            call!(self.compiler, hiprtcGetCode(program => Handle, code => *mut u8));
            call!(self.compiler, hiprtcDestroyProgram(&mut program => *mut Handle));
            call!(self.runtime, hipModuleLoadData(&mut module => *mut Handle, code => *const u8));
        }
        Ok(module)
    }
}

pub struct Layer {
    runtime: &'static Library,
    module: Handle,
    stream: Handle,
    memory: *mut f32,
}

// SAFETY: HIP's handles may be used from any thread, and the host never reads the memory.
unsafe impl Sync for Layer {}

// Where each tensor starts, in values.
const STATE: u64 = 0;
const NORMED: u64 = STATE + WIDTH;
const SCALE: u64 = NORMED + WIDTH;
const ACTIVATED: u64 = SCALE + WIDTH;
const UP: u64 = ACTIVATED + HIDDEN;
const DOWN: u64 = UP + WIDTH * HIDDEN;
const BYTES: usize = (DOWN + WIDTH * HIDDEN) as usize * size_of::<f32>();

impl Layer {
    /// Starts the GPU runtime, and clears the layer's memory with one dispatch.
    pub fn new(hip: Hip) -> Result<Self> {
        let (mut stream, mut memory) = (null_mut(), null_mut());
        // SAFETY: the types are those of HIP's headers.
        unsafe {
            call!(hip.runtime, hipStreamCreate(&mut stream => *mut Handle));
            call!(hip.runtime, hipMalloc(&mut memory => *mut *mut f32, BYTES => usize));
            call!(hip.runtime, hipMemset(memory => *mut f32, 0 => c_int, BYTES => usize));
        }
        let layer = Self {
            runtime: hip.runtime,
            module: hip.compile()?,
            stream,
            memory,
        };
        layer.synchronize()?;
        Ok(layer)
    }

    /// One kernel.
    pub fn norm(&self) -> Result<()> {
        self.launch(c"rms_norm", [NORMED, STATE, SCALE], WIDTH, WIDTH)
    }

    /// Three kernels: the up projection, ReLU and the down projection.
    pub fn ffn(&self) -> Result<()> {
        self.launch(c"matvec", [ACTIVATED, NORMED, UP], HIDDEN, WIDTH)?;
        self.launch(c"relu", [ACTIVATED; 3], HIDDEN, HIDDEN)?;
        self.launch(c"matvec", [STATE, ACTIVATED, DOWN], WIDTH, HIDDEN)
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: it takes nothing.
        unsafe { call!(self.runtime, hipDeviceSynchronize()) };
        Ok(())
    }

    /// Captures what `launches` does, giving it the stream. The result replays it.
    pub fn capture(
        &self,
        launches: impl FnOnce(*mut c_void) -> Result<()>,
    ) -> Result<Box<dyn Fn() -> Result<()>>> {
        let (runtime, stream) = (self.runtime, self.stream);
        let (mut graph, mut executable) = (null_mut(), null_mut());
        // SAFETY: the types are those of HIP's headers.
        unsafe {
            call!(runtime, hipStreamBeginCapture(stream => Handle, 0 => c_int));
            launches(stream)?;
            call!(runtime, hipStreamEndCapture(stream => Handle, &mut graph => *mut Handle));
            call!(runtime, hipGraphInstantiateWithFlags(
                &mut executable => *mut Handle, graph => Handle, 0 => u64));
        }
        Ok(Box::new(move || {
            // SAFETY: neither the graph nor the stream is ever destroyed.
            unsafe { call!(runtime, hipGraphLaunch(executable => Handle, stream => Handle)) };
            Ok(())
        }))
    }

    fn launch(&self, name: &CStr, tensors: [u64; 3], results: u64, width: u64) -> Result<()> {
        const BLOCK: c_uint = 64;
        let mut pointers = tensors.map(|start| self.memory.wrapping_add(start as usize));
        let [out, input, weights] = pointers.each_mut().map(|at| (&raw mut *at).cast());
        let mut width = width as c_int;
        let mut arguments: [Handle; 4] = [out, input, weights, (&raw mut width).cast()];
        let mut kernel = null_mut();
        // SAFETY: the types are those of HIP's headers, and the arguments those of kernels.hip.
        unsafe {
            call!(self.runtime, hipModuleGetFunction(
                &mut kernel => *mut Handle, self.module => Handle, name.as_ptr() => *const c_char));
            call!(self.runtime, hipModuleLaunchKernel(
                kernel => Handle, results as c_uint / BLOCK => c_uint, 1 => c_uint, 1 => c_uint,
                BLOCK => c_uint, 1 => c_uint, 1 => c_uint, 0 => c_uint, self.stream => Handle,
                arguments.as_mut_ptr() => *mut Handle, null_mut() => *mut Handle));
        }
        Ok(())
    }
}
