//! The few solids that a plant is made of, and where a ray meets them.

use nalgebra::{Point3, UnitQuaternion, Vector3};

/// Linear RGB.
pub type Colour = Vector3<f64>;

pub struct Hit {
    /// In units of the ray's length.
    pub distance: f64,
    pub normal: Vector3<f64>,
    pub colour: Colour,
    /// The strength of its highlight.
    pub gloss: f64,
}

/// What a blade looks like in Gazebo. A leaflet comes in many shades.
#[derive(Clone, Copy)]
pub enum Skin {
    Leaf(u8),
    Blighted(u8),
    Sepal,
    Petal,
}

#[derive(Clone)]
pub enum Shape {
    /// A ball flattened along its own z, which points to the calyx.
    Fruit {
        centre: Point3<f64>,
        radius: f64,
        /// Its height over its width.
        flattening: f64,
        turn: UnitQuaternion<f64>,
        skin: Colour,
        shoulder: Colour,
    },
    Stalk {
        from: Point3<f64>,
        to: Point3<f64>,
        radius: f64,
        colour: Colour,
        /// A leaf's stalk is not: it gives way.
        is_rigid: bool,
    },
    /// A leaflet, sepal or petal: flat, from `base` along its own x.
    Blade { base: Point3<f64>, length: f64, width: f64, turn: UnitQuaternion<f64>, colour: Colour, skin: Skin },
}

impl Shape {
    /// Points whose surroundings, out to the given distance, hold the whole shape between them.
    pub fn bounds(&self) -> ([Point3<f64>; 2], f64) {
        match *self {
            Self::Fruit { centre, radius, .. } => ([centre; 2], radius),
            Self::Stalk { from, to, radius, .. } => ([from, to], radius),
            Self::Blade { base, length, width, turn, .. } => ([base, base + turn * Vector3::x() * length], 0.6 * width),
        }
    }

    pub fn shift(&mut self, step: Vector3<f64>) {
        match self {
            Self::Fruit { centre: point, .. } | Self::Blade { base: point, .. } => *point += step,
            Self::Stalk { from, to, .. } => (*from, *to) = (*from + step, *to + step),
        }
    }

    pub fn lies_between(&self, from: &Point3<f64>, to: &Point3<f64>) -> bool {
        self.hit(from, &(to - from)).is_some_and(|hit| hit.distance < 1.0)
    }

    #[inline]
    pub fn hit(&self, origin: &Point3<f64>, ray: &Vector3<f64>) -> Option<Hit> {
        match *self {
            Self::Fruit { centre, radius, flattening, turn, skin, shoulder } => {
                let round =
                    |v: Vector3<f64>| (turn.inverse() * v).component_div(&Vector3::new(1.0, 1.0, flattening)) / radius;
                let (start, direction) = (round(origin - centre), round(*ray));
                let distance = enter_unit_ball(&start, &direction)?;
                let at = start + direction * distance;
                let near_calyx = at.z.max(0.0).powi(2);
                let ribs = Vector3::new(-at.y, at.x, 0.0) * 0.2 * near_calyx * (5.0 * at.y.atan2(at.x)).sin();
                let colour =
                    skin.lerp(&shoulder, near_calyx) * (1.0 + 0.05 * mottle(&(at * 3.0 + centre.coords * 90.0)));
                Some(Hit { distance, normal: (turn * (at + ribs)).normalize(), colour, gloss: 1.0 })
            }
            Self::Stalk { from, to, radius, colour, .. } => {
                let axis = (to - from).normalize();
                let across = |v: Vector3<f64>| (v - axis * v.dot(&axis)) / radius;
                let distance = enter_unit_ball(&across(origin - from), &across(*ray))?;
                let at = origin + ray * distance;
                let hit = || Hit {
                    distance,
                    normal: across(at - from),
                    colour: colour * (1.0 + 0.15 * mottle(&(at.coords * 400.0))),
                    gloss: 0.05,
                };
                (-0.5 * radius..(to - from).norm() + 0.5 * radius).contains(&(at - from).dot(&axis)).then(hit)
            }
            Self::Blade { base, length, width, turn, colour, .. } => {
                let (start, direction) = (turn.inverse() * (origin - base), turn.inverse() * ray);
                let distance = -start.z / direction.z;
                let at = start + direction * distance;
                let (along, side) = (at.x / length, 2.0 * at.y / width);
                if !(distance > 0.0 && (0.0..1.0).contains(&along) && side.abs() < 1.0) {
                    return None;
                }
                let sweep = 6.0 * along - 1.3 * side.abs();
                if side.abs() >= blade_edge(along, side) {
                    return None;
                }
                let vein = if side.abs() < 0.04 || sweep.rem_euclid(1.0) < 0.08 { 1.45 } else { 1.0 };
                // The blade is flat, but is lit as if it curled and puckered between its veins.
                let normal = Vector3::new(0.6 * (along - 0.5) + 0.25 * (sweep.rem_euclid(1.0) - 0.5), 0.6 * side, 1.0)
                    * -direction.z.signum();
                let colour = colour * vein * (1.0 + 0.18 * mottle(&(at * 300.0 + base.coords * 50.0)));
                Some(Hit { distance, normal: (turn * normal).normalize(), colour, gloss: 0.06 })
            }
        }
    }
}

/// How far a leaflet's toothed edge is from its midrib, as a share of half its width.
pub fn blade_edge(along: f64, side: f64) -> f64 {
    (std::f64::consts::PI * along.powf(0.7)).sin() * (0.8 + 0.2 * (6.0 * along - 1.3 * side.abs()).rem_euclid(1.0))
}

fn enter_unit_ball(start: &Vector3<f64>, direction: &Vector3<f64>) -> Option<f64> {
    let (a, half_b) = (direction.norm_squared(), start.dot(direction));
    Some((-half_b - (half_b * half_b - a * (start.norm_squared() - 1.0)).sqrt()) / a).filter(|&distance| distance > 0.0)
}

/// A smooth pattern between -1 and 1.
pub fn mottle(p: &Vector3<f64>) -> f64 {
    ((p.x + 1.7 * p.y.sin()).sin() + (p.y + 1.3 * p.z.sin()).sin() + (p.z + 1.9 * p.x.sin()).sin()) / 3.0
}
