//! `photos`: renders with boxes from the ground truth, to mix into a model's training.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use nalgebra::{Isometry3, Vector3};
use rand::RngExt;

use crate::gazebo::Camera;
use crate::greenhouse::{EYE, Greenhouse, Organ, Settings};
use crate::record::{Studio, facing_the_row};
use crate::render::{trace, visible_parts};

/// An organ of which fewer pixels show, or less than this share of a disc of its radius, gets no box.
const MIN_PIXELS: u32 = 40;
const MIN_SHARE: f64 = 0.12;

#[derive(clap::Args)]
pub struct Photos {
    /// The first row to grow
    #[arg(long, default_value_t = 1000)]
    seed: u64,
    /// How many rows
    #[arg(long, default_value_t = 10)]
    rows: u64,
    /// Photos of each
    #[arg(long, default_value_t = 12)]
    each: u32,
    /// It gets the folders organs and diseases, in Pascal VOC
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Photos {
    pub fn run(self) -> Result<()> {
        let mut rows = self.seed..self.seed.saturating_add(self.rows);
        rows.try_for_each(|seed| self.row(seed))
            .with_context(|| format!("cannot write photos into {}", self.out.display()))
    }

    fn row(&self, seed: u64) -> Result<()> {
        let mut rng = Greenhouse::empty(!seed).rng;
        let (foliage, fruit_radius) = (rng.random_range(0.6..1.8), rng.random_range(0.021..0.031));
        let house = Greenhouse::grow(
            seed,
            &Settings { foliage, fruit_radius, length: 2.5, spray_targets: 30, ..Settings::default() },
        )?;
        let organs: Vec<_> = house.fruit.iter().chain(&house.patches).collect();
        let mut studio = Studio::new(&house, Camera::WIDE)?;
        for number in 0..self.each {
            let along = house.length * (f64::from(number) + rng.random::<f64>()) / f64::from(self.each);
            let place = EYE.coords + Vector3::new(along, rng.random_range(-0.03..0.15), rng.random_range(-0.08..0.08));
            let pose =
                facing_the_row(place) * Isometry3::rotation(Vector3::from_fn(|_, _| rng.random_range(-0.15..0.15)));
            let picture = studio.take(Camera::WIDE, &pose, &mut rng)?;
            let boxes = boxes(&house, &organs, &pose)?;
            for (model, is_disease) in [("organs", false), ("diseases", true)] {
                let mut xml = String::from("<annotation><source><database>rendered</database></source>\n");
                for (organ, [x0, y0, x1, y1]) in
                    boxes.iter().filter(|(organ, _)| (organ.class == "late_blight") == is_disease)
                {
                    let corners = format!("<xmin>{x0}</xmin><ymin>{y0}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax>");
                    writeln!(xml, "<object><name>{}</name><bndbox>{corners}</bndbox></object>", organ.class)?;
                }
                let path = self.out.join(format!("{model}/rendered_{seed}_{number}"));
                fs::create_dir_all(self.out.join(model))?;
                picture.colour.save(path.with_extension("png"))?;
                fs::write(path.with_extension("xml"), xml + "</annotation>\n")?;
            }
        }
        Ok(())
    }
}

/// The box around what shows of each organ.
fn boxes<'a>(house: &Greenhouse, organs: &[&'a Organ], pose: &Isometry3<f64>) -> Result<Vec<(&'a Organ, [u32; 4])>> {
    let camera = Camera::WIDE.intrinsics()?;
    let owners: BTreeMap<_, _> = organs
        .iter()
        .enumerate()
        .flat_map(|(own, organ)| organ.shapes.clone().map(move |shape| (shape, own)))
        .collect();
    let hits = trace(&house.shapes, &camera, pose, [0.5; 2]);
    let seen = visible_parts(&hits, camera.size().0, |shape| owners.get(&shape).copied());
    let shows = |(own, (corners, pixels)): (usize, (_, u32))| {
        let radius = organs[own].radius * camera.focal() / pose.inverse_transform_point(&organs[own].position).z;
        (pixels >= MIN_PIXELS && f64::from(pixels) >= MIN_SHARE * std::f64::consts::PI * radius * radius)
            .then_some((organs[own], corners))
    };
    Ok(seen.into_iter().filter_map(shows).collect())
}
