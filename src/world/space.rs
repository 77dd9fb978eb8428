//! Free, taken and unseen space, from the last few places that the cameras looked from.

use std::collections::VecDeque;

use nalgebra::{Point3, Vector3};

use super::DepthView;

const KEPT_VIEWS: usize = 6;
/// A view replaces any that was taken within this many metres and radians of it.
const SAME_VIEW: [f64; 2] = [0.06, 0.15];
/// A point is on a surface from this far in front of what was measured to this far behind it.
const SKIN: [f64; 2] = [0.01, 0.02];

/// What is known of a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seen {
    /// A camera saw through it.
    Free,
    /// Something is there.
    Surface,
    /// It is behind something, or where there was no depth.
    Hidden,
    /// No camera pointed at it.
    OutOfView,
}

/// A point on something.
#[derive(Clone, Copy)]
pub struct Surface {
    /// From wherever it was asked for.
    pub offset: Vector3<f32>,
    /// Whether that gives way.
    pub is_leaf: bool,
    /// Whether green is its strongest colour.
    pub is_green: bool,
}

/// The space around the robot.
#[derive(Default)]
pub struct Space {
    /// The newest first.
    views: VecDeque<DepthView>,
}

impl Space {
    /// Takes in a view, and says whether it is from a new place.
    pub fn add(&mut self, mut view: DepthView) -> bool {
        let is_same = |other: &DepthView| {
            let step = other.first_pose.inv_mul(&view.pose);
            step.translation.vector.norm() < SAME_VIEW[0] && step.rotation.angle() < SAME_VIEW[1]
        };
        let same = self.views.iter().position(is_same).and_then(|index| self.views.remove(index));
        view.first_pose = same.as_ref().map_or(view.pose, |replaced| replaced.first_pose);
        self.views.push_front(view);
        self.views.truncate(KEPT_VIEWS);
        same.is_none()
    }

    /// What the newest view that can tell says of a point.
    pub fn at(&self, point: &Point3<f64>) -> Seen {
        let mut seen = Seen::OutOfView;
        for lead in self.views.iter().filter_map(|view| view.lead(point)) {
            match lead {
                Some(lead) if lead > SKIN[0] => return Seen::Free,
                Some(lead) if lead > -SKIN[1] => return Seen::Surface,
                _ => seen = Seen::Hidden,
            }
        }
        seen
    }

    /// How far a point is behind what the view that comes nearest to it saw: zero if any saw through it.
    pub fn concealment(&self, point: &Point3<f64>) -> f64 {
        self.views.iter().filter_map(|view| view.lead(point)?).fold(f64::MAX, |least, lead| least.min(-lead)).max(0.0)
    }

    /// Whether the newest view saw through a point.
    pub fn is_free_now(&self, point: &Point3<f64>) -> bool {
        self.views.front().is_some_and(|view| sees_through(view, point))
    }

    /// From `centre` to points on the surfaces within `range` of it, one for each cube of side `spacing`.
    pub fn surfaces(
        &self,
        centre: &Point3<f64>,
        range: f64,
        spacing: f64,
        wanted: impl Fn(&Vector3<f32>) -> bool,
    ) -> Vec<Surface> {
        let (side, [range, scale]) = ((2.0 * range / spacing) as usize + 2, [range as f32, (1.0 / spacing) as f32]);
        let (mut taken, mut found) = (vec![0u64; side.pow(3).div_ceil(64)], Vec::new());
        for (age, view) in self.views.iter().enumerate() {
            let camera: Vector3<f32> = (view.camera() - centre).cast();
            let surfaces = view.surfaces.iter().map(|surface| (camera + surface.offset, surface));
            for (offset, surface) in
                surfaces.filter(|(offset, _)| offset.norm_squared() < range * range && wanted(offset))
            {
                let [x, y, z] = [offset.x, offset.y, offset.z].map(|metres| ((metres + range) * scale) as usize);
                let cube = (z * side + y) * side + x;
                let (word, bit) = (&mut taken[cube / 64], 1 << (cube % 64));
                if *word & bit == 0 {
                    *word |= bit;
                    if self.is_still_there(age, &(centre + offset.cast())) {
                        found.push(Surface { offset, ..*surface });
                    }
                }
            }
        }
        found
    }

    /// Points that have a ripe tomato's colour, whatever the detector made of them.
    pub fn red_points(&self, wanted: impl Fn(&Point3<f64>) -> bool + Copy) -> usize {
        let count = |(age, view): (usize, &DepthView)| {
            view.red.iter().filter(|point| wanted(point) && self.is_still_there(age, point)).count()
        };
        self.views.iter().enumerate().map(count).max().unwrap_or(0)
    }

    /// Points that could be on a ripening tomato, and that are `wanted` as seen from their camera, which comes first.
    pub fn reddish_points(&self, wanted: impl Fn(&Point3<f64>, &Point3<f64>) -> bool) -> Vec<Point3<f64>> {
        let mut found = Vec::new();
        for (age, view) in self.views.iter().enumerate() {
            let camera = view.camera();
            found.extend(view.reddish.iter().filter(|point| wanted(&camera, point) && self.is_still_there(age, point)));
        }
        found
    }

    /// A picked fruit, or the arm itself, is still in the older views.
    fn is_still_there(&self, age: usize, point: &Point3<f64>) -> bool {
        !self.views.range(..age).any(|newer| sees_through(newer, point))
    }
}

fn sees_through(view: &DepthView, point: &Point3<f64>) -> bool {
    view.lead(point).flatten().is_some_and(|lead| lead > SKIN[0])
}
