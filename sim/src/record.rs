//! `record`: a trolley's pass along a row, written as a recording.

use std::f64::consts::FRAC_PI_2;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use nalgebra::{Isometry3, Vector3};

use crate::gazebo::{Camera, Gazebo, Picture};
use crate::greenhouse::{EYE, Extras, Greenhouse, Settings};

/// Close to a RealSense D435's colour camera at 640x480.
const CAMERA: Camera = Camera(600.0);
const SECONDS_PER_FRAME: f64 = 0.2;
const METRES_PER_FRAME: f64 = 0.04;

#[derive(clap::Args)]
pub struct Record {
    /// Which row to grow
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Frames, which are 0.2 s and 4 cm apart
    #[arg(long, default_value_t = 12, value_parser = clap::value_parser!(u32).range(1..=2000))]
    frames: u32,
    /// A folder that does not hold a recording yet
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

/// A greenhouse with nothing in it but a camera.
pub struct Studio {
    gazebo: Gazebo,
    _folder: tempfile::TempDir,
}

impl Studio {
    pub fn new(greenhouse: &Greenhouse, camera: Camera) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let world = greenhouse.write(folder.path(), &Extras { more: camera.alone(), is_unwatched: true })?;
        Ok(Self { gazebo: Gazebo::start(&world, false)?, _folder: folder })
    }

    /// `pose` takes the optical frame to the world.
    pub fn take(&mut self, camera: Camera, pose: &Isometry3<f64>, rng: &mut impl rand::RngExt) -> Result<Picture> {
        self.gazebo.set_pose("camera", pose)?;
        camera.take(&mut self.gazebo, rng)
    }
}

/// A camera that looks at the row from this place.
pub fn facing_the_row(place: Vector3<f64>) -> Isometry3<f64> {
    Isometry3::new(place, Vector3::x() * -FRAC_PI_2)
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
        let length = f64::from(self.frames) * METRES_PER_FRAME + 0.5;
        let mut greenhouse = Greenhouse::grow(self.seed, &Settings { length, ripe: 0, ..Settings::default() })?;
        let (mut studio, mut poses) =
            (Studio::new(&greenhouse, CAMERA)?, String::from("# seconds tx ty tz qx qy qz qw\n"));
        for frame in (0..self.frames).map(f64::from) {
            let pose = facing_the_row(EYE.coords + Vector3::new(0.2 + frame * METRES_PER_FRAME, 0.04, 0.0));
            let Picture { colour, depth } = studio.take(CAMERA, &pose, &mut greenhouse.rng)?;
            let (mut jpeg, mut png, stamp) =
                (Vec::new(), Vec::new(), format!("{:.3}", 1.0 + frame * SECONDS_PER_FRAME));
            colour.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 85))?;
            depth.write_with_encoder(PngEncoder::new_with_quality(
                &mut png,
                CompressionType::Best,
                FilterType::Adaptive,
            ))?;
            fs::write(self.out.join(format!("color/{stamp}.jpg")), jpeg)?;
            fs::write(self.out.join(format!("depth/{stamp}.png")), png)?;
            let numbers =
                pose.translation.vector.iter().chain(&pose.rotation.coords).map(|value| format!("{value:.6}"));
            writeln!(poses, "{stamp} {}", numbers.collect::<Vec<_>>().join(" "))?;
        }
        let calibration = format!(
            "image_width: 640\nimage_height: 480\ncamera_name: rendered\ncamera_matrix: {{rows: 3, cols: 3, data: {:?}}}\n\
             distortion_model: plumb_bob\ndistortion_coefficients: {{rows: 1, cols: 5, data: [0.0, 0.0, 0.0, 0.0, 0.0]}}\n",
            CAMERA.matrix()
        );
        fs::write(self.out.join("camera_info.yaml"), calibration)?;
        fs::write(self.out.join("poses.txt"), poses)?;
        Ok(fs::write(
            self.out.join("truth.json"),
            serde_json::to_string(&greenhouse.fruit)?.replace("},", "},\n") + "\n",
        )?)
    }
}
