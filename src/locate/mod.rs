//! From a box and the depth under it to a place in space.

mod samples;
mod sphere;

use nalgebra::{Isometry3, Matrix3, Point3};

use crate::camera::RgbdFrame;
use crate::detect::BBox;
use samples::Samples;

/// Fewer measured pixels than this, or than this share of the box, could all be stray.
const MIN_POINTS: usize = 6;
const MIN_MEASURED_SHARE: f64 = 0.1;
/// A box at the image's edge that is narrower than this, for its length, shows too little of the organ.
const MIN_EDGE_ASPECT: f32 = 0.6;

/// What is assumed of an object's form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// A ball, whose centre lies behind the surface that is seen.
    Fruit,
    /// A thin thing, whose centre is on that surface.
    Flower,
    /// Thin too, but never the same object as a flower.
    Leaf,
}

/// An organ's place and size, in metres.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Location {
    /// The centre.
    pub position: Point3<f64>,
    /// Half its width.
    pub radius: f64,
    /// The uncertainty of the centre.
    pub covariance: Matrix3<f64>,
}

impl Location {
    /// The same place in another frame.
    pub fn transformed(&self, pose: &Isometry3<f64>) -> Self {
        let rotation = pose.rotation.to_rotation_matrix();
        Self {
            position: pose * self.position,
            radius: self.radius,
            covariance: rotation * self.covariance * rotation.transpose(),
        }
    }

    /// Whether one's centre is inside the other, which two organs cannot do: touching ones are two radii apart.
    pub fn coincides_with(&self, other: &Self) -> bool {
        (self.position - other.position).norm() < self.radius.max(other.radius)
    }

    /// With one standard deviation across the line of sight, and one along it.
    fn seen_at(position: Point3<f64>, radius: f64, [across, along]: [f64; 2]) -> Self {
        let sight = position.coords.normalize();
        let covariance =
            Matrix3::identity() * across.powi(2) + sight * sight.transpose() * (along.powi(2) - across.powi(2));
        Self { position, radius, covariance }
    }
}

/// Why an object has no position.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Unlocated {
    /// Stereo found no match there.
    #[error("too little of the box has depth")]
    NoDepth,
    /// The image's edge cuts it.
    #[error("it is mostly outside the image")]
    AtEdge,
    /// Several surfaces share the box, and none is clearly the organ's.
    #[error("no surface in the box fits it")]
    NoSurface,
}

/// Locates the object in this box, in the optical frame.
pub fn locate(frame: &RgbdFrame, bbox: &BBox, form: Form, is_reddish: bool) -> Result<Location, Unlocated> {
    let image = BBox::of_image(frame.intrinsics().size());
    let bbox = bbox.clipped_to(&image);
    let [width, height] = bbox.size();
    let cut_across = (bbox.x0 < 2.0 || bbox.x1 > image.x1 - 2.0) && width < MIN_EDGE_ASPECT * height;
    let cut_down = (bbox.y0 < 2.0 || bbox.y1 > image.y1 - 2.0) && height < MIN_EDGE_ASPECT * width;
    if bbox.area() == 0.0 || (form == Form::Fruit && (cut_across || cut_down)) {
        return Err(Unlocated::AtEdge);
    }
    let samples = Samples::of(frame, &bbox, is_reddish);
    if samples.points.len() < MIN_POINTS || (samples.points.len() as f64) < MIN_MEASURED_SHARE * samples.tried as f64 {
        return Err(Unlocated::NoDepth);
    }
    match form {
        Form::Fruit => sphere::fit(&samples),
        Form::Flower | Form::Leaf => patch(&samples),
    }
}

/// The nearest surface that fills a good part of the box's middle. Petals leave gaps, through which the background shows.
fn patch(samples: &Samples) -> Result<Location, Unlocated> {
    let middle =
        samples.points.iter().filter(|point| (point.ray - samples.axis).norm() < 0.7 * samples.angular_radius());
    let mut ranges: Vec<_> = middle.map(|point| point.range).collect();
    ranges.sort_by(f64::total_cmp);
    let nearest_third = ranges
        .windows((ranges.len() / 3).max(3))
        .find(|run| run[run.len() - 1] - run[0] < run[0] * samples.angular_radius());
    let range = nearest_third.map(|run| run[run.len() / 2]).ok_or(Unlocated::NoSurface)?;
    let radius = range * samples.angular_radius();
    Ok(Location::seen_at(
        (samples.axis * range).into(),
        radius,
        [0.15 * radius, (0.3 * radius).hypot(samples.noise(range))],
    ))
}

#[cfg(test)]
mod tests;
