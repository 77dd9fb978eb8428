//! A flattened ball: the points `p` with `|d|² + (flattening · d)² = radius²`, where `d = p - centre`.

use nalgebra::{SVector, Vector2, Vector3};

/// By the centre, the radius and the flattening; the eighth value pads it to whole vector registers.
pub type Slope = SVector<f32, 8>;

#[derive(Clone, Copy, Debug)]
pub struct Spheroid {
    pub centre: Vector3<f32>,
    /// Of the equator.
    pub radius: f32,
    /// Along the short axis.
    pub flattening: Vector3<f32>,
}

/// How a ray meets a spheroid.
pub struct Meeting {
    /// The z at which it comes closest to the centre.
    pub middle: f32,
    /// The square of how close that is, in radii: below 1 it hits.
    pub miss: f32,
}

impl Spheroid {
    /// Fruit hangs by its short axis, which is about nine tenths of its width.
    pub fn usual_flattening() -> Vector3<f32> {
        Vector3::new(0.0, 0.42, 0.0)
    }

    pub fn ball(centre: Vector3<f32>, radius: f32) -> Self {
        Self { centre, radius, flattening: Vector3::zeros() }
    }

    fn product(&self, a: &Vector3<f32>, b: &Vector3<f32>) -> f32 {
        a.dot(b) + self.flattening.dot(a) * self.flattening.dot(b)
    }

    /// How far a point is outside the skin.
    pub fn gap(&self, point: &Vector3<f32>) -> f32 {
        let offset = point - self.centre;
        self.product(&offset, &offset).sqrt() - self.radius
    }

    /// How fast that gap closes.
    pub fn slope(&self, point: &Vector3<f32>) -> Slope {
        let offset = point - self.centre;
        let (along, scale) = (self.flattening.dot(&offset), self.product(&offset, &offset).sqrt().max(1e-6).recip());
        let (normal, squeeze) = ((offset + self.flattening * along) * scale, offset * (-along * scale));
        [normal.x, normal.y, normal.z, 1.0, squeeze.x, squeeze.y, squeeze.z, 0.0].into()
    }

    pub fn meeting(&self, at: &Vector2<f32>) -> Meeting {
        let ray = at.push(1.0);
        let middle = self.product(&ray, &self.centre) / self.product(&ray, &ray);
        let offset = ray * middle - self.centre;
        Meeting { middle, miss: self.product(&offset, &offset) / (self.radius * self.radius) }
    }

    /// The point, on the plane of a box's side, that is closest to the centre, and whether the centre is on the box's side of it.
    pub fn closest_on_side(&self, (outward, distance): (Vector2<f32>, f32)) -> (Vector3<f32>, bool) {
        let (normal, v) = (outward.push(-distance), self.flattening);
        let towards = normal - v * (v.dot(&normal) / (1.0 + v.norm_squared()));
        let steps = -normal.dot(&self.centre) / normal.dot(&towards);
        (self.centre + towards * steps, steps > 0.0)
    }

    pub fn moved(&self, step: &Slope) -> Self {
        Self {
            centre: self.centre + step.fixed_rows::<3>(0),
            radius: self.radius + step[3],
            flattening: self.flattening + step.fixed_rows::<3>(4),
        }
    }
}
