//! The first NVIDIA GPU: our two kernels, and networks that read and write its memory.
#![expect(unsafe_code)]

mod engine;
mod jobs;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow, ensure};
use cudarc::driver::{CudaContext, CudaModule, CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

pub use engine::GpuEngine;

use crate::camera::Projection;
use jobs::{Job, Registration};

pub struct Gpu {
    stream: Arc<CudaStream>,
    kernels: Arc<CudaModule>,
}

fn compile() -> Result<Ptx> {
    // SAFETY: it only tries to load the library. Without that, any other call panics.
    ensure!(unsafe { cudarc::nvrtc::sys::is_culib_present() }, "libnvrtc is not on the library path");
    Ok(cudarc::nvrtc::compile_ptx(include_str!("kernels.cu"))?)
}

impl Gpu {
    pub fn first() -> Result<&'static Self> {
        static FIRST: OnceLock<Result<Gpu>> = OnceLock::new();
        let open = || {
            // SAFETY: as in `compile`.
            ensure!(unsafe { cudarc::driver::sys::is_culib_present() }, "this machine has no NVIDIA driver");
            let context = CudaContext::new(0)?;
            Ok(Self { stream: context.new_stream()?, kernels: context.load_module(compile()?)? })
        };
        FIRST.get_or_init(open).as_ref().map_err(|cause| anyhow!("{cause:#}"))
    }

    fn address<T>(&self, memory: &CudaSlice<T>) -> u64 {
        memory.device_ptr(&self.stream).0
    }

    /// Runs a kernel to its end.
    ///
    /// # Safety
    /// The job's addresses must be of living memory on this GPU, of the sizes that it states.
    unsafe fn run<J: Job>(&self, job: &J) -> Result<()> {
        self.stream.context().bind_to_thread()?;
        let kernel = self.kernels.load_function(J::KERNEL)?;
        unsafe { self.stream.launch_builder(&kernel).arg(job).launch(LaunchConfig::for_num_elems(job.threads())) }?;
        Ok(self.stream.synchronize()?)
    }

    pub fn upload(&self, values: &[f32]) -> Result<CudaSlice<f32>> {
        Ok(self.stream.clone_htod(values)?)
    }

    /// As [`crate::camera::Registrar`] does on the CPU, with NaN where nothing lands.
    pub fn register(
        &self,
        depths: &[f32],
        rays: &CudaSlice<f32>,
        projection: Projection,
        lens: [f32; 8],
    ) -> Result<Vec<f32>> {
        ensure!(rays.len() == 2 * depths.len(), "the rays are another camera's");
        let (count, depths) = (depths.len().try_into()?, self.upload(depths)?);
        let registered = self.stream.alloc_zeros::<u32>(projection.size.iter().map(|&side| side as usize).product())?;
        let (from, rays, to) = (self.address(&depths), self.address(rays), self.address(&registered));
        // SAFETY: all three outlive the call, and have the sizes that were just checked or asked for.
        unsafe { self.run(&Registration { depths: from, rays, registered: to, count, projection, lens }) }?;
        let stored = self.stream.clone_dtoh(&registered)?;
        self.stream.synchronize()?;
        Ok(stored.into_iter().map(Registration::metres).collect())
    }
}
