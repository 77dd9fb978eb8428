//! `calibrate`: draws the marker, and solves for the camera's place on the robot.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tomatobot::calibrate::{HandEye, Mounting, Solution, View, Views, marker, solve};
use tomatobot::camera::{CameraConfig, Intrinsics, Rig};
use tomatobot::photo;
use tomatobot::recording::{Recording, Skipped, Topics};

use super::live::Live;

#[derive(clap::Args)]
pub struct Calibrate {
    /// A rosbag with tf, or a folder whose poses.txt is the tool's pose in the arm's base frame [default: live]
    recording: Option<PathBuf>,
    /// Only draw the marker to print, as SVG or PNG
    #[arg(long, value_name = "FILE", exclusive = true)]
    draw_marker: Option<PathBuf>,
    /// What holds the camera
    #[arg(long, value_enum, required_unless_present = "draw_marker")]
    mounting: Option<Mounting>,
    /// The easy_handeye2 file to create
    #[arg(long, value_name = "FILE", default_value = "hand_eye.calib")]
    out: PathBuf,
    /// The arm's base in tf
    #[arg(long, value_name = "FRAME", default_value = "base_link")]
    base_frame: String,
    /// The arm's flange or tool in tf
    #[arg(long, value_name = "FRAME", default_value = "tool0")]
    tool_frame: String,
    /// Millimetres from one dot to the next, as printed
    #[arg(long, value_name = "MM", default_value_t = marker::SPACING * 1e3)]
    spacing: f64,
    /// Live, solve once the arm has stood still in this many poses
    #[arg(long, value_name = "N", default_value_t = 15)]
    poses: usize,
    /// The node's parameter file, for its camera
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    topics: Topics,
    #[command(flatten)]
    live: Live,
}

impl Calibrate {
    pub fn run(self) -> Result<()> {
        let Some(mounting) = self.mounting else {
            let path = self.draw_marker.unwrap_or_default();
            return draw(&path).with_context(|| format!("cannot write {}", path.display()));
        };
        ensure!(
            (5.0..500.0).contains(&self.spacing),
            "--spacing is {}, and must be 5 to 500 millimetres",
            self.spacing
        );
        ensure!(
            !self.out.exists(),
            "{} exists: a calibration is never replaced, so give another --out",
            self.out.display()
        );
        // The file that the configuration names may be the one to be made.
        let camera = CameraConfig { hand_eye: None, ..super::one_camera_config(self.config.as_deref())?.camera };
        let mut views = Views::new(Rig::new(&camera)?, &self.base_frame, &self.tool_frame);
        match &self.recording {
            Some(path) => self.read(path, &camera, &mut views)?,
            None => self.watch(&camera, &mut views)?,
        }
        let camera_frame = views.optical_frame.clone().unwrap_or_else(|| camera.own_frame(""));
        let views = views.finish()?;
        let solution = solve(&views, mounting, self.spacing / (marker::SPACING * 1e3))?;
        let (base_frame, tool_frame) = (self.base_frame, self.tool_frame);
        let found = HandEye { mounting, base_frame, tool_frame, camera_frame, pose: solution.camera };
        let text = found.to_yaml(&self.out.file_stem().unwrap_or_default().to_string_lossy())?;
        let written = std::fs::write(&self.out, text).with_context(|| format!("cannot write {}", self.out.display()));
        // Printed either way, so that a full disk does not cost the work.
        let printed = print(&views, &solution, &found);
        written.and(printed).inspect(|()| eprintln!("wrote {}", self.out.display()))
    }

    fn read(&self, path: &Path, camera: &CameraConfig, views: &mut Views) -> Result<()> {
        match Recording::open(path, &self.topics, false)? {
            Recording::Folder(folder) => {
                let own = camera.intrinsics.as_deref().map(Intrinsics::read).transpose()?;
                views.trouble = "poses.txt has no pose at an image's time".into();
                for (image, tool) in folder.posed_images().filter_map(|(image, pose)| Some((image, pose?))) {
                    let intrinsics = own.as_ref().unwrap_or(&folder.intrinsics);
                    views.add(&image.to_string_lossy(), tool, intrinsics, || Ok(photo::open(image)?))?;
                }
            }
            Recording::Bag(bag) => {
                for message in bag.messages() {
                    match message {
                        Ok(message) => views.add_message(message),
                        Err(damaged @ Skipped::Damaged(_)) => bail!(damaged),
                        Err(other) => eprintln!("{other}"),
                    }
                }
            }
        }
        Ok(())
    }

    fn watch(&self, camera: &CameraConfig, views: &mut Views) -> Result<()> {
        eprintln!(
            "stop the arm in {} poses that show the marker from different sides; Ctrl-C solves with fewer",
            self.poses
        );
        let (mut count, mut told) = (0, std::time::Instant::now());
        self.live.listen(camera, |message| {
            message.into_iter().for_each(|message| views.add_message(message));
            if views.still_count() > count {
                (count, told) = (views.still_count(), std::time::Instant::now());
                views.trouble = "waiting for the arm to stop in a new pose".into();
                eprintln!("pose {count} of {}", self.poses);
            } else if told.elapsed().as_secs() >= 10 {
                told = std::time::Instant::now();
                eprintln!("{}", views.trouble);
            }
            Ok(count < self.poses)
        })
    }
}

fn draw(path: &Path) -> Result<()> {
    match path.extension().map(|ending| ending.to_ascii_lowercase()) {
        Some(ending) if ending == "svg" => std::fs::write(path, marker::svg())?,
        Some(ending) if ending == "png" => marker::image().save(path)?,
        _ => bail!("its name must end in .svg or .png"),
    }
    let [width, height, spacing] = [marker::PAGE[0], marker::PAGE[1], marker::SPACING].map(|metres| metres * 1e3);
    println!(
        "print {} at {width:.0} by {height:.0} mm, with its dots {spacing:.0} mm apart, and glue it to something flat",
        path.display()
    );
    Ok(())
}

fn print(views: &[View], solution: &Solution, found: &HandEye) -> Result<()> {
    let mut out = std::io::stdout().lock();
    for (view, &(residual, used)) in views.iter().zip(&solution.residuals) {
        let verdict = if used { "" } else { "  outlier, dropped" };
        writeln!(out, "{}: residual {:.2} mm, dots {:.2} px{verdict}", view.name, residual * 1e3, view.sighting.error)?;
    }
    let used: Vec<_> =
        solution.residuals.iter().filter(|(_, used)| *used).map(|(residual, _)| residual * residual).collect();
    let (rms, [shift, turn]) = ((used.iter().sum::<f64>() / used.len() as f64).sqrt(), solution.deviation);
    writeln!(
        out,
        "{} of {} views, residual {:.2} mm rms; dots {:.2} mm apart",
        used.len(),
        views.len(),
        rms * 1e3,
        solution.print_scale * marker::SPACING * 1e3
    )?;
    let [x, y, z, quaternion @ ..] = tomatobot::camera::Transform::numbers(&found.pose);
    writeln!(
        out,
        "{} in {}: position {:.4?} m, quaternion {quaternion:.5?}",
        found.camera_frame,
        found.mount(),
        [x, y, z]
    )?;
    Ok(writeln!(out, "standard deviation {:.2} mm and {:.3} degrees", shift * 1e3, turn.to_degrees())?)
}
