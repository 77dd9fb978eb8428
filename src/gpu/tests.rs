//! Without a GPU: NVRTC compiles the kernels, and the host runs their source against the CPU's code.

use std::process::Command;
use std::sync::LazyLock;

use image::imageops::{FilterType, resize};
use libloading::Library;
use nalgebra::Isometry3;

use super::jobs::{self, Job};
use super::*;
use crate::camera::{DepthImage, Intrinsics, Registrar};
use crate::detect::{Fit, Letterbox, PADDING, Preprocessing};
use crate::testing::{Ball, K, depth_of};

fn run_on_host<J: Job>(job: &J) {
    static KERNELS: LazyLock<Library> = LazyLock::new(|| {
        let (source, folder) = (concat!(env!("CARGO_MANIFEST_DIR"), "/src/gpu/host.cpp"), tempfile::tempdir().unwrap());
        let library = folder.path().join("kernels.so");
        assert!(
            Command::new("c++")
                .args(["-O1", "-shared", "-fPIC", source, "-o"])
                .arg(&library)
                .status()
                .unwrap()
                .success()
        );
        unsafe { Library::new(library) }.unwrap()
    });
    let launch = unsafe { KERNELS.get::<extern "C" fn(&J) -> usize>(format!("launch_{}", J::KERNEL).as_bytes()) };
    assert_eq!(launch.unwrap()(job), size_of::<J>());
}

#[test]
fn nvrtc_compiles_both_kernels() {
    let ptx = compile().unwrap().to_src();
    assert!(
        [jobs::Letterbox::KERNEL, Registration::KERNEL].iter().all(|name| ptx.contains(&format!(".entry {name}(")))
    );
}

#[test]
fn the_letterbox_kernel_is_within_one_level_of_the_cpu() {
    for (width, height) in [(1280, 720), (640, 480), (333, 1001), (200, 90), (1, 1)] {
        let photo = resize(&crate::sample::photo(), width, height, FilterType::Nearest);
        let fit = Fit::new((width, height), Preprocessing { long_side: 640, multiple: 32, padding: PADDING });
        let expected = Letterbox::default().fill(&photo, &fit).clone();
        let mut input = vec![0u8; expected.len()];
        run_on_host(&jobs::Letterbox::new(photo.as_ptr() as u64, input.as_mut_ptr() as u64, &fit));
        assert!(
            input.iter().zip(expected.iter()).all(|(found, &wanted)| found.abs_diff(wanted) <= 1),
            "{width}x{height}"
        );
    }
}

#[test]
fn the_registration_kernel_gives_the_cpu_s_depths() {
    let to_colour = Isometry3::new([0.03, 0.004, 0.002].into(), [0.02, 0.01, 0.03].into());
    let distorted = [-0.05, 0.06, 0.001, -0.002, -0.02, 0.01, 0.0, 0.003];
    for (focal, d) in [(420.0, &[][..]), (280.0, &[]), (120.0, &[]), (900.0, &[]), (420.0, &distorted)] {
        let own = Intrinsics::new((424, 240), &[focal, 0.0, 211.5, 0.0, focal, 119.5, 0.0, 0.0, 1.0], "plumb_bob", d)
            .unwrap();
        let colour = Intrinsics::new((640, 480), &K, "plumb_bob", d).unwrap();
        let depth = depth_of(&own, &[Ball { centre: [0.02, 0.02, 0.5].into(), radius: 0.04 }]);
        let expected = Registrar::default().register(&depth, &own, &to_colour, &colour).unwrap();
        let (rays, mut stored) = (own.all_rays(), vec![0u32; 640 * 480]);
        run_on_host(&Registration {
            depths: depth.metres().as_ptr() as u64,
            rays: rays.as_ptr() as u64,
            registered: stored.as_mut_ptr() as u64,
            count: 424 * 240,
            projection: Projection::new(&own, &to_colour, &colour),
            lens: colour.polynomial().unwrap(),
        });
        let found = DepthImage::new((640, 480), stored.into_iter().map(Registration::metres).collect()).unwrap();
        assert!(!found.is_empty() && found.agrees_with(&expected), "a focal length of {focal}");
    }
}
