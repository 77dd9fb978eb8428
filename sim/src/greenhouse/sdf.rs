//! A greenhouse as a folder of plain SDF, with its ground truth.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nalgebra::{Point3, UnitQuaternion, Vector3};
use rand::RngExt;
use serde_json::json;

use super::mesh::Mesh;
use super::{Greenhouse, texture};
use crate::shape::Shape;

/// In metres from the aisle.
const SHADE_FROM: f64 = 0.74;

/// How a world of our own runs differs from one for users.
#[derive(Default)]
pub struct Extras {
    /// More SDF inside the world. With any, nothing is solid, as the referee judges contacts.
    pub more: String,
    /// Whether a GUI may look on.
    pub is_unwatched: bool,
}

fn pose(place: &Point3<f64>, turn: &UnitQuaternion<f64>) -> Vec<f64> {
    place.iter().chain(&turn.coords).map(|value| (value * 1e6).round() / 1e6).collect()
}

impl Greenhouse {
    /// The seconds of one step of the physics in our own runs.
    pub const STEP: f64 = 0.01;

    /// Gives the world's file.
    pub fn write(&self, folder: &Path, extras: &Extras) -> Result<PathBuf> {
        self.write_files(folder, extras).with_context(|| format!("cannot write the world into {}", folder.display()))
    }

    fn write_files(&self, folder: &Path, extras: &Extras) -> Result<PathBuf> {
        let (mut rng, write) = (self.rng.clone(), |name: &str, text: &str| std::fs::write(folder.join(name), text));
        std::fs::create_dir_all(folder)?;
        // No shadows are cast, so what is deep in the canopy is painted darker.
        let (front, behind): (Vec<_>, Vec<_>) =
            self.shapes.iter().cloned().partition(|shape| shape.bounds().0[0].y < SHADE_FROM);
        write("foliage.obj", &Mesh::foliage(&front).text)?;
        write("behind.obj", &Mesh::foliage(&behind).text)?;
        write("fruit.obj", &Mesh::fruit().text)?;
        write("canopy.obj", &Mesh::wall(Point3::new(-3.0, 1.4, 0.0), [self.length + 6.0, 2.8], 2.0).text)?;
        write(
            "truth.json",
            &serde_json::to_string_pretty(&json!({"fruit": self.fruit, "spray_targets": self.patches}))?,
        )?;
        let paint = rng.random();
        let atlas = texture::atlas(paint);
        atlas.save(folder.join("foliage.png"))?;
        image::imageops::brighten(&atlas, -32).save(folder.join("behind.png"))?;
        texture::canopy(&atlas, paint).save(folder.join("canopy.png"))?;

        let (mut skins, mut fruit, mut stalks) = (Vec::new(), Vec::new(), Vec::new());
        for shape in &self.shapes {
            match *shape {
                Shape::Fruit { centre, radius, flattening, turn, skin, shoulder } => {
                    let number = skins.iter().position(|known| *known == skin).unwrap_or(skins.len());
                    let name = format!("skin_{number}.png");
                    if number == skins.len() {
                        skins.push(skin);
                        texture::fruit(skin, shoulder).save(folder.join(&name))?;
                    }
                    fruit.push((pose(&centre, &turn), radius, flattening, name));
                }
                Shape::Stalk { from, to, radius, is_rigid: true, .. } => {
                    let turn = UnitQuaternion::rotation_between(&Vector3::z(), &(to - from)).unwrap_or_default();
                    stalks.push((pose(&nalgebra::center(&from, &to), &turn), radius, (to - from).norm()));
                }
                _ => {}
            }
        }
        let ((gutter, size), is_ours, warmth) = (self.gutter(), !extras.more.is_empty(), rng.random_range(-0.08..0.12));
        let floor = (Point3::new(gutter.x, 0.0, -0.05), Vector3::new(size.x + 4.0, 4.0, 0.1));
        let values = json!({
            "step": if is_ours { Self::STEP } else { 0.002 },
            "real_time_factor": if is_ours { 8 } else { 1 },
            "is_watched": !extras.is_unwatched,
            "is_solid": !is_ours,
            "more": extras.more,
            "ambient": Vector3::new(1.0, 1.0, 1.0 - warmth / 2.0) * rng.random_range(0.4..0.65),
            "sun": [rng.random_range(-0.7..0.7), rng.random_range(0.35..1.0), rng.random_range(-1.0..-0.4)],
            "sunlight": [0.9 + warmth / 2.0, 0.9, 0.9 - warmth],
            "intensity": rng.random_range(1.2..2.4),
            "boxes": [("gutter", gutter, size, 0.9), ("floor", floor.0, floor.1, 0.6)],
            "stalks": stalks,
            "fruit": fruit,
        });
        write(
            "world.sdf",
            &minijinja::Environment::new().render_str(include_str!("world.sdf"), minijinja::value::Serde(values))?,
        )?;
        Ok(folder.join("world.sdf"))
    }
}
