//! `tracking`: whether each fruit keeps one id on a pass along a row and back.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::{FRAC_PI_2, TAU};
use std::time::{Duration, Instant};

use anyhow::Result;
use nalgebra::{Isometry3, Point3, Vector3};
use rand::RngExt;
use serde_json::json;
use tomatobot::camera::{DepthImage, Frames, RgbdFrame};
use tomatobot::config::Config;
use tomatobot::detect::{ClassScore, Detection};
use tomatobot::locate::Location;
use tomatobot::perception::{Observation, observe};
use tomatobot::world::{DepthView, Sight, World};

use super::shot::{Optics, Shot, Sighted};
use super::{percent, quantile};
use crate::greenhouse::{EYE, Greenhouse, Settings};
use crate::shape::Shape;

const SECONDS_PER_FRAME: f64 = 0.1;
const SPEED: f64 = 0.3;
const SWING_SECONDS: f64 = 1.1;
/// The share of boxes that the detector misses.
const MISSED: f64 = 0.1;
/// Odometry's error, in metres for each one travelled.
const DRIFT: f64 = 0.004;
const MAPPED: [usize; 2] = [100, 100_000];

#[derive(clap::Args)]
pub struct Tracking {
    /// The first row. Even seeds grow cherry tomatoes that touch
    #[arg(long, default_value_t = 1000)]
    seed: u64,
    /// How many rows
    #[arg(long, default_value_t = 8)]
    rows: u64,
    /// Metres of each
    #[arg(long, default_value_t = 2.0)]
    length: f64,
    /// How far trusses swing to each side, at most, in metres
    #[arg(long, default_value_t = 0.015)]
    swing: f64,
}

#[derive(Default)]
struct Tally {
    fruit: usize,
    untracked: usize,
    duplicated: usize,
    swapped: usize,
    /// For each size of map, the microseconds of each frame.
    times: [Vec<f64>; 2],
}

impl Tracking {
    pub fn run(self) -> Result<()> {
        let mut tally = Tally::default();
        (0..self.rows).try_for_each(|row| self.pass(self.seed.wrapping_add(row), &mut tally))?;
        let Tally { fruit, untracked, duplicated, swapped, mut times } = tally;
        let figures = json!({
            "fruit": fruit,
            "untracked": untracked,
            "duplicated": duplicated,
            "swapped": swapped,
            "duplicated_or_swapped_percent": percent(duplicated + swapped, fruit),
            "frame_us_with_100_mapped": quantile(&mut times[0], 0.5),
            "frame_us_with_100000_mapped": quantile(&mut times[1], 0.5),
        });
        println!("{figures}");
        Ok(())
    }

    fn pass(&self, seed: u64, tally: &mut Tally) -> Result<()> {
        let fruit_radius = if seed.is_multiple_of(2) { 0.016 } else { 0.027 };
        let settings = Settings { fruit_radius, length: self.length, ripe: 0, ..Settings::default() };
        let (mut row, config) = (Greenhouse::grow(seed, &settings)?, Config::default());
        let mut worlds = MAPPED.map(|_| World::new(&config));
        // The leaves behind take most of the time to draw, and hide no fruit.
        let leaves = row.shapes.split_off(row.trusses.last().map_or(0, |truss| truss.end));
        row.shapes.extend(leaves.into_iter().filter(|leaf| leaf.bounds().0[0].y < 0.64));
        // For each fruit, the id of each located view.
        let mut ids = BTreeMap::<usize, Vec<Option<u64>>>::new();
        let classes: BTreeMap<_, _> = (0..row.shapes.len())
            .filter(|&index| matches!(row.shapes[index], Shape::Fruit { .. }))
            .zip(&row.fruit)
            .map(|(index, fruit)| (index, fruit.class))
            .collect();
        for step in 0..(2.0 * self.length / SPEED / SECONDS_PER_FRAME) as u32 {
            let time = f64::from(step) * SECONDS_PER_FRAME;
            let (shapes, stamp) = (self.swung(&row, time), Duration::from_secs_f64(10.0 + time));
            let Shot { mut frame, mut fruit } =
                Shot::take(&shapes, stamp, self.camera(time), Optics::USUAL, &mut row.rng)?;
            frame.set_pose(Isometry3::translation(DRIFT * SPEED * time, 0.0, 0.0) * frame.pose());
            fruit.retain(|_| !row.rng.random_bool(MISSED));
            let detection = |one: &Sighted| {
                let called = ClassScore { class: classes[&one.shape].into(), score: 0.9 };
                Detection { bbox: one.bbox, scores: vec![called.clone()], called }
            };
            let observations = observe(&frame, fruit.iter().map(detection).collect(), &config.fruit_classes);
            let mut given = [Vec::new(), Vec::new()];
            // They take turns to go first, which finds the caches cold.
            for size in [step, step + 1].map(|turn| turn as usize % 2) {
                let world = &mut worlds[size];
                if step == 0 {
                    fill(world, MAPPED[size], &frame, &observations)?;
                }
                let sight = Sight {
                    frame: &frame,
                    observations: &observations,
                    view: DepthView::of(&frame, &observations),
                    frames: &Frames::default(),
                };
                let started = Instant::now();
                given[size] = world.add(0, sight, false, &config);
                std::hint::black_box(world.nearby(5.0));
                tally.times[size].push(started.elapsed().as_secs_f64() * 1e6);
            }
            for ((one, &id), _) in
                fruit.iter().zip(&given[0]).zip(&observations).filter(|(_, seen)| seen.location.is_ok())
            {
                ids.entry(one.shape).or_default().push(id);
            }
        }

        let mut owners = BTreeMap::<u64, BTreeSet<usize>>::new();
        for (&fruit, views) in ids.iter().filter(|(_, views)| views.len() >= 5) {
            let own: BTreeSet<_> = views.iter().flatten().collect();
            own.iter().for_each(|&&id| _ = owners.entry(id).or_default().insert(fruit));
            tally.fruit += 1;
            tally.untracked += usize::from(own.is_empty());
            tally.duplicated += own.len().saturating_sub(1);
        }
        tally.swapped += owners.values().map(|fruit| fruit.len() - 1).sum::<usize>();
        Ok(())
    }

    /// On a trolley that goes out and back, and on an arm that nods and turns.
    fn camera(&self, time: f64) -> Isometry3<f64> {
        let place = Vector3::new(
            self.length - (self.length - SPEED * time).abs(),
            0.06 * (0.9 * time).sin(),
            EYE.z + 0.05 * (1.3 * time).sin(),
        );
        Isometry3::new(place, Vector3::z() * 0.2 * (1.1 * time).sin())
            * Isometry3::rotation(Vector3::x() * (0.08 * (1.7 * time).sin() - FRAC_PI_2))
    }

    /// Each truss swings in its own time and direction, and its lower fruit furthest.
    fn swung(&self, row: &Greenhouse, time: f64) -> Vec<Shape> {
        let mut shapes = row.shapes.clone();
        for (number, truss) in (0..).map(f64::from).zip(&row.trusses) {
            let top = shapes[truss.start].bounds().0[0].z;
            let lean = Vector3::new((2.4 * number).cos(), (2.4 * number).sin(), 0.0)
                * self.swing
                * (TAU * time / SWING_SECONDS + number).sin();
            for shape in &mut shapes[truss.clone()] {
                shape.shift(lean * (0.5 + 2.5 * (top - shape.bounds().0[0].z)).min(1.0));
            }
        }
        shapes
    }
}

/// Maps this many targets along other rows, a hundred to the metre.
fn fill(world: &mut World, count: usize, frame: &RgbdFrame, real: &[Observation]) -> Result<()> {
    let Some((like, location)) = real.iter().find_map(|seen| Some((seen, seen.location.ok()?))) else { return Ok(()) };
    let place = |cell: u32| Point3::new(f64::from(cell % 10) * 0.1 - 0.45, f64::from(cell / 10) * 0.1 - 0.45, 1.5);
    let wall: Vec<_> = (0..100)
        .map(|cell| Observation { location: Ok(Location { position: place(cell), ..location }), ..like.clone() })
        .collect();
    let empty = DepthImage::new(frame.intrinsics().size(), vec![0.0; frame.colour().pixels().len()])?;
    let mut blank =
        RgbdFrame::new(frame.stamp(), frame.colour().clone(), empty, frame.intrinsics().clone(), *frame.pose())?;
    for metre in 0..count / 100 {
        blank.set_pose(
            Isometry3::translation((metre % 100) as f64, 10.0 + 3.0 * (metre / 100) as f64, 0.0) * frame.pose(),
        );
        (0..3).for_each(|_| _ = world.tracker.update(&blank, &wall, |_, _| true));
    }
    Ok(())
}
