//! `record`: a trolley's pass along a row, written as a recording.

use std::f64::consts::FRAC_PI_2;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use nalgebra::{Isometry3, Vector3};
use tomatobot::camera::Intrinsics;

use crate::plant::{Greenhouse, Sizes};
use crate::render::render;

/// Close to a RealSense D435's colour camera.
pub const CAMERA_INFO: &str = "image_width: 640
image_height: 480
camera_name: rendered
camera_matrix: {rows: 3, cols: 3, data: [600.0, 0.0, 319.5, 0.0, 600.0, 239.5, 0.0, 0.0, 1.0]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0.0, 0.0, 0.0, 0.0, 0.0]}
";
const SECONDS_PER_FRAME: f64 = 0.2;
const METRES_PER_FRAME: f64 = 0.04;
pub const CAMERA_HEIGHT: f64 = 1.12;

#[derive(clap::Args)]
pub struct Record {
    /// Which row to grow
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Frames, which are 0.2 s and 4 cm apart
    #[arg(long, default_value_t = 12, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    frames: u32,
    /// A folder that does not hold a recording yet
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Record {
    pub fn run(self) -> Result<()> {
        self.write().with_context(|| format!("cannot write the recording {}", self.out.display()))
    }

    fn write(&self) -> Result<()> {
        for folder in ["color", "depth"].map(|name| self.out.join(name)) {
            ensure!(!folder.exists(), "it holds one already");
            fs::create_dir_all(folder)?;
        }
        let (greenhouse, camera) = (
            Greenhouse::grow(self.seed, f64::from(self.frames) * METRES_PER_FRAME, Sizes::Round),
            Intrinsics::from_yaml(CAMERA_INFO)?,
        );
        let mut poses = String::from("# seconds tx ty tz qx qy qz qw\n");
        for frame in (0..self.frames).map(f64::from) {
            let pose =
                Isometry3::new(Vector3::new(frame * METRES_PER_FRAME, 0.0, CAMERA_HEIGHT), Vector3::x() * -FRAC_PI_2);
            let ((colour, depth), stamp) =
                (render(&greenhouse.shapes, &camera, &pose), format!("{:.3}", 1.0 + frame * SECONDS_PER_FRAME));
            let (mut jpeg, mut png) = (Vec::new(), Vec::new());
            colour.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 80))?;
            depth.write_with_encoder(PngEncoder::new_with_quality(
                &mut png,
                CompressionType::Best,
                FilterType::Adaptive,
            ))?;
            fs::write(self.out.join(format!("color/{stamp}.jpg")), jpeg)?;
            fs::write(self.out.join(format!("depth/{stamp}.png")), png)?;
            let numbers: Vec<_> = pose
                .translation
                .vector
                .iter()
                .chain(&pose.rotation.coords)
                .map(|value| format!("{value:.6}"))
                .collect();
            writeln!(poses, "{stamp} {}", numbers.join(" "))?;
        }
        fs::write(self.out.join("camera_info.yaml"), CAMERA_INFO)?;
        fs::write(self.out.join("poses.txt"), poses)?;
        Ok(fs::write(
            self.out.join("truth.json"),
            serde_json::to_string(&greenhouse.fruit)?.replace("},", "},\n") + "\n",
        )?)
    }
}
