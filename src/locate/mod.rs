//! From a box and the colour and depth under it to a place in space.

mod fruit;
mod guess;
mod patch;
mod samples;
mod spheroid;

use nalgebra::{Isometry3, Matrix3, Point3, Unit, Vector3};

use crate::camera::RgbdFrame;
use crate::config::Job;
use crate::detect::BBox;
use samples::Samples;

/// Fewer measured pixels than this, or than this share of the box, could all be stray.
const MIN_POINTS: usize = 6;
const MIN_MEASURED_SHARE: f32 = 0.1;
/// A box at the image's edge that is narrower than this, for its length, shows too little of the organ.
const MIN_EDGE_ASPECT: f32 = 0.4;

/// What is assumed of an object's form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// A slightly flattened ball, whose centre lies behind the surface that is seen.
    Fruit,
    /// A thin thing, whose centre is on that surface.
    Flower,
    /// Thin too, but never the same object as a flower.
    Leaf,
}

impl Form {
    /// What an arm can do to it.
    pub fn job(self) -> Job {
        if self == Self::Fruit { Job::Pick } else { Job::Spray }
    }
}

/// An organ's place and size, in metres.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Location {
    /// The centre.
    pub position: Point3<f64>,
    /// Half its greatest width.
    pub radius: f64,
    /// The uncertainty of the centre.
    pub covariance: Matrix3<f64>,
    /// The share of its outline that is behind something or outside the image.
    pub hidden: f64,
    /// The plane of a flower or a leaf.
    pub patch: Option<Patch>,
}

/// A flat ellipse around an organ's position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Patch {
    /// Out of the side that the camera saw: a flower's facing.
    pub normal: Unit<Vector3<f64>>,
    /// The direction of its length.
    pub along: Unit<Vector3<f64>>,
    /// Its length and width.
    pub extent: [f64; 2],
}

impl Location {
    /// The same place in another frame.
    pub fn transformed(&self, pose: &Isometry3<f64>) -> Self {
        let rotation = pose.rotation.to_rotation_matrix();
        Self {
            position: pose * self.position,
            covariance: rotation * self.covariance * rotation.transpose(),
            patch: self.patch.map(|patch| Patch { normal: pose * patch.normal, along: pose * patch.along, ..patch }),
            ..*self
        }
    }

    /// Whether one's centre is inside the other, which two organs cannot do: touching ones are two radii apart.
    pub fn coincides_with(&self, other: &Self) -> bool {
        (self.position - other.position).norm() < self.radius.max(other.radius)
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
    /// What shows of it fits fruit in very different places.
    #[error("too little of it shows to tell where its centre is")]
    TooHidden,
}

/// Locates the object in this box, in the optical frame.
pub fn locate(frame: &RgbdFrame, bbox: &BBox, form: Form) -> Result<Location, Unlocated> {
    fit(frame, bbox, form).map(|(samples, Fit { location, .. })| location.transformed(&samples.to_optical))
}

/// The sampled pixels that [`locate`] takes for the object's own surface.
pub fn own_pixels(frame: &RgbdFrame, bbox: &BBox, form: Form) -> Result<Vec<[f32; 2]>, Unlocated> {
    let (samples, Fit { shares, .. }) = fit(frame, bbox, form)?;
    Ok(samples.points.iter().zip(shares).filter(|&(_, share)| share > 0.2).map(|(point, _)| point.pixel).collect())
}

/// A location in the samples' frame, and how far each sample belongs to it.
struct Fit {
    location: Location,
    shares: Vec<f32>,
}

fn fit(frame: &RgbdFrame, bbox: &BBox, form: Form) -> Result<(Samples, Fit), Unlocated> {
    let image = BBox::of_image(frame.intrinsics().size());
    let bbox = bbox.clipped_to(&image);
    let [width, height] = bbox.size();
    let at_edge = [bbox.x0 < 2.0, bbox.x1 > image.x1 - 2.0, bbox.y0 < 2.0, bbox.y1 > image.y1 - 2.0];
    let cut_across = (at_edge[0] || at_edge[1]) && width < MIN_EDGE_ASPECT * height;
    let cut_down = (at_edge[2] || at_edge[3]) && height < MIN_EDGE_ASPECT * width;
    if bbox.area() == 0.0 || (form == Form::Fruit && (cut_across || cut_down)) {
        return Err(Unlocated::AtEdge);
    }
    let samples = Samples::of(frame, &bbox, at_edge);
    if samples.inside < MIN_POINTS || (samples.inside as f32) < MIN_MEASURED_SHARE * samples.cells {
        return Err(Unlocated::NoDepth);
    }
    let fit = if form == Form::Fruit { fruit::fit(&samples)? } else { patch::fit(&samples)? };
    Ok((samples, fit))
}

#[cfg(test)]
mod tests;
