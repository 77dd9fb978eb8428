//! Seeded rows of vines, with their ground truth. The world has z up and the rows along x; the aisle is at y = 0.

mod mesh;
mod sdf;
mod texture;
mod vine;

use std::ops::Range;

use anyhow::Result;
use nalgebra::{Point3, Vector3};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

pub use sdf::Extras;
pub use vine::LEAF;

use crate::shape::{Shape, Skin};

/// How far the rows' stems are from the aisle. Only the first bears fruit.
const ROWS: [f64; 2] = [0.6, 0.95];
const VINE_SPACING: f64 = 0.28;
/// The trolley's camera.
pub const EYE: Point3<f64> = Point3::new(0.0, -0.1, 1.04);
/// Its focal length in pixels, which makes 640 of them 69 degrees wide, as a D435's colour camera is.
pub const EYE_FOCAL: f64 = 466.0;
/// How far the trolley goes from one stop to the next.
pub const STRIDE: f64 = 0.14;
/// A fruit comes off if a gripper closes within this many metres of its centre.
pub const GRASP: f64 = 0.010;
/// Where the leaves are.
pub const CANOPY: Range<f64> = 0.85..1.85;

/// How much of a partly hidden fruit is behind leaves.
pub const PARTLY: Range<f64> = 0.1..0.6;

/// What kind of row to grow.
#[derive(Clone, Copy, Debug, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How many leaves hang between the aisle and the fruit: 0 is none, and 1 partly hides a third of it or more
    #[arg(long, default_value_t = Self::default().foliage)]
    pub foliage: f64,
    /// The mean radius of the fruit, in metres
    #[arg(long, default_value_t = Self::default().fruit_radius)]
    pub fruit_radius: f64,
    /// The row goes on until it has this many ripe fruit
    #[arg(long, default_value_t = Self::default().ripe)]
    pub ripe: usize,
    /// and this many flowers and diseased leaves
    #[arg(long, default_value_t = Self::default().spray_targets)]
    pub spray_targets: usize,
    /// and this many metres
    #[arg(long, default_value_t = Self::default().length)]
    pub length: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { foliage: 1.0, fruit_radius: 0.027, ripe: 15, spray_targets: 0, length: 0.0 }
    }
}

/// The ground truth of one fruit, flower or diseased leaflet.
#[derive(Serialize)]
pub struct Organ {
    pub class: &'static str,
    pub position: Point3<f64>,
    pub radius: f64,
    #[serde(skip)]
    pub shapes: Range<usize>,
}

pub struct Greenhouse {
    pub shapes: Vec<Shape>,
    pub fruit: Vec<Organ>,
    /// The flowers and the diseased leaflets.
    pub patches: Vec<Organ>,
    /// The shapes of each truss.
    pub trusses: Vec<Range<usize>>,
    /// From the first vine that bears anything, at x = 0, to the last.
    pub length: f64,
    pub rng: ChaCha8Rng,
}

impl Greenhouse {
    pub fn empty(seed: u64) -> Self {
        let (shapes, fruit, patches, trusses) = Default::default();
        Self { shapes, fruit, patches, trusses, length: 0.0, rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    pub fn grow(seed: u64, settings: &Settings) -> Result<Self> {
        tomatobot::config::within(
            "",
            &[
                ("foliage", settings.foliage, 0.0, 3.0),
                ("fruit_radius", settings.fruit_radius, 0.01, 0.04),
                ("ripe", settings.ripe as f64, 0.0, 500.0),
                ("spray_targets", settings.spray_targets as f64, 0.0, 500.0),
                ("length", settings.length, 0.0, 100.0),
            ],
        )?;
        let (mut house, mut stems) = (Self::empty(seed), Vec::new());
        while stems.is_empty()
            || house.ripe().count() < settings.ripe
            || 3 * stems.len() < 2 * settings.spray_targets
            || house.length < settings.length
        {
            house.length = stems.len() as f64 * VINE_SPACING;
            let stem = house.stem(house.length, ROWS[0]);
            house.bear(&stem, settings);
            stems.push(stem);
        }
        stems.iter().for_each(|stem| house.foliage(stem, Some(settings.foliage)));
        house.drape(&stems, settings.foliage / 3.0);
        stems.iter().for_each(|stem| house.bloom(stem));
        house.blight(stems.len().max(settings.spray_targets.saturating_sub(house.patches.len())));
        for (row, y) in ROWS.into_iter().enumerate() {
            let margin = row as i32 + 2;
            for vine in (-margin..stems.len() as i32 + margin)
                .filter(|&vine| row > 0 || !(0..stems.len() as i32).contains(&vine))
            {
                let stem = house.stem((f64::from(vine) + 0.5 * row as f64) * VINE_SPACING, y);
                house.foliage(&stem, (row == 0).then_some(0.0));
            }
        }
        Ok(house)
    }

    pub fn ripe(&self) -> impl Iterator<Item = &Organ> {
        self.fruit.iter().filter(|fruit| fruit.class == "red")
    }

    /// The gutter that the first row stands in: its centre and size.
    pub fn gutter(&self) -> (Point3<f64>, Vector3<f64>) {
        (Point3::new(self.length / 2.0, ROWS[0], 0.62), Vector3::new(self.length + 2.0, 0.2, 0.12))
    }

    /// The share of an organ that the shapes which count hide from the trolley's camera, when that faces it.
    pub fn hidden(&self, organ: &Organ, counts: impl Fn(&Shape) -> bool) -> f64 {
        let eye = EYE + Vector3::x() * organ.position.x;
        let may_hide = |(index, shape): &(usize, &Shape)| {
            let offset = shape.bounds().0[0] - organ.position;
            offset.x.abs() < 0.15
                && offset.y < 0.12
                && offset.z.abs() < 0.25
                && !organ.shapes.contains(index)
                && counts(shape)
        };
        let near: Vec<_> = self.shapes.iter().enumerate().filter(may_hide).collect();
        // A sunflower's spiral covers a disc evenly.
        let is_hidden = |&seed: &u32| {
            let (across, up) = (f64::from(seed) * 2.4).sin_cos();
            let point =
                organ.position + Vector3::new(across, 0.0, up) * organ.radius * ((f64::from(seed) + 0.5) / 40.0).sqrt();
            near.iter().any(|(_, shape)| shape.lies_between(&eye, &point))
        };
        (0..40).filter(is_hidden).count() as f64 / 40.0
    }

    /// The share of a fruit that leaflets hide.
    pub fn behind_leaves(&self, fruit: &Organ) -> f64 {
        self.hidden(fruit, |shape| matches!(shape, Shape::Blade { skin: Skin::Leaf(_) | Skin::Blighted(_), .. }))
    }

    pub fn jitter(&mut self, reach: f64) -> Vector3<f64> {
        Vector3::from_fn(|_, _| self.rng.random_range(-reach..reach))
    }
}
