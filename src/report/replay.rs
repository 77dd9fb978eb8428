//! The page that `replay` writes: goals, a plan of the targets, and some frames.

use std::collections::BTreeMap;

use image::ImageResult;
use nalgebra::Point3;
use serde::Serialize;
use serde_json::{Value, json};

use super::{draw, render_page};
use crate::camera::RgbdFrame;
use crate::perception::Observation;
use crate::pipeline::Pipeline;
use crate::plan::{Decision, Goal, Skip};

const SHOWN_FRAMES: usize = 16;
const MAX_PICTURE_WIDTH: u32 = 960;
/// The camera's path gets a point each time it has moved this far, in metres.
const PATH_STEP: f64 = 0.01;
/// The longer side of the plan, in its own units.
const PLAN_SIDE: f64 = 900.0;
const PLAN_MARGIN_METRES: f64 = 0.08;

#[derive(Serialize)]
struct Row {
    id: u64,
    class: String,
    position: [f64; 3],
    radius: f64,
    is_done: bool,
    verdict: String,
}

/// Collects a replay frame by frame, in memory that does not grow with the frames' pixels.
pub struct ReplayReport {
    name: String,
    /// The world's axes that point right and up in the plan.
    axes: [usize; 2],
    show_every: usize,
    frames: usize,
    pictures: Vec<Value>,
    path: Vec<Point3<f64>>,
    targets: BTreeMap<u64, Row>,
}

impl ReplayReport {
    /// An empty report on a recording, whose camera has poses or not.
    pub fn new(name: &str, moves: bool) -> Self {
        Self {
            name: name.into(),
            // A world has z up (REP 103); an optical frame has y down.
            axes: if moves { [0, 1] } else { [0, 2] },
            show_every: 1,
            frames: 0,
            pictures: Vec::new(),
            path: Vec::new(),
            targets: BTreeMap::new(),
        }
    }

    /// Adds a frame that the pipeline has taken in.
    pub fn add(
        &mut self,
        name: &str,
        frame: &RgbdFrame,
        observations: &[Observation],
        pipeline: &Pipeline,
    ) -> ImageResult<()> {
        if self.frames.is_multiple_of(self.show_every) {
            let mut image = draw::annotated(frame, observations);
            if image.width() > MAX_PICTURE_WIDTH {
                image = image::imageops::thumbnail(
                    &image,
                    MAX_PICTURE_WIDTH,
                    (image.height() * MAX_PICTURE_WIDTH / image.width()).max(1),
                );
            }
            self.pictures.push(json!({"name": name, "found": observations.len(), "url": draw::data_url(&image)?}));
            // The recording's length is not known, so the pictures thin out as it goes on.
            if self.pictures.len() > SHOWN_FRAMES {
                self.pictures = self.pictures.drain(..).step_by(2).collect();
                self.show_every *= 2;
            }
        }
        self.frames += 1;
        let camera = Point3::from(frame.pose().translation.vector);
        if self.path.last().is_none_or(|last| (camera - last).norm() > PATH_STEP) {
            self.path.push(camera);
        }
        let in_sight = pipeline.decisions().iter().filter(|one| pipeline.world().glimpse_of(one.target).is_some());
        for &Decision { target: id, ref class, position, radius, skip, .. } in in_sight {
            let (is_done, verdict) =
                (matches!(skip, Some(Skip::Picked | Skip::Dosed)), skip.map(|skip| skip.to_string()));
            let (class, position, verdict) = (class.to_string(), position.into(), verdict.unwrap_or_default());
            self.targets.insert(id, Row { id, class, position, radius, is_done, verdict });
        }
        Ok(())
    }

    /// How many targets got no goal, by the last reason.
    pub fn skips(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        self.targets.values().filter(|row| !row.is_done).for_each(|row| *counts.entry(&*row.verdict).or_default() += 1);
        counts
    }

    /// The finished page.
    pub fn render(&self, goals: &[Goal], totals: &str) -> Result<String, minijinja::Error> {
        let targets: Vec<_> = self.targets.values().collect();
        let values = json!({"name": self.name, "frames": self.frames, "goals": goals, "totals": totals.lines().collect::<Vec<_>>(), "targets": targets, "plan": self.plan(), "pictures": self.pictures});
        render_page(include_str!("replay.html"), values)
    }

    fn plan(&self) -> Value {
        let path = self.path.iter().map(|&point| <[f64; 3]>::from(point));
        let points = self.targets.values().map(|row| row.position).chain(path.clone());
        let [[left, right], [bottom, top]] = self.axes.map(|axis| {
            let values = points.clone().map(|point| point[axis]);
            [
                values.clone().fold(f64::MAX, f64::min) - PLAN_MARGIN_METRES,
                values.fold(f64::MIN, f64::max) + PLAN_MARGIN_METRES,
            ]
        });
        let longest = (right - left).max(top - bottom);
        let scale = PLAN_SIDE / longest;
        let place = |point: [f64; 3]| [(point[self.axes[0]] - left) * scale, (top - point[self.axes[1]]) * scale];
        let spacing = 10f64.powf((longest / 2.0).log10().floor());
        let ticks = |low: f64, high: f64| {
            ((low / spacing).ceil() as i64..=(high / spacing).floor() as i64).map(move |tick| tick as f64 * spacing)
        };
        json!({
            "size": [(right - left) * scale, (top - bottom) * scale],
            "axes": self.axes.map(|axis| ["x", "y", "z"][axis]),
            "columns": ticks(left, right).map(|metres| [metres, (metres - left) * scale]).collect::<Vec<_>>(),
            "rows": ticks(bottom, top).map(|metres| [metres, (top - metres) * scale]).collect::<Vec<_>>(),
            "path": path.map(place).collect::<Vec<_>>(),
            "marks": self.targets.values().map(|row| json!({"at": place(row.position), "radius": (row.radius * scale).max(2.0), "target": row})).collect::<Vec<_>>(),
        })
    }
}
