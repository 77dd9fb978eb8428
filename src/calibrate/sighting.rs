//! The marker's pose in one image.

use image::GrayImage;
use nalgebra::{Isometry3, Matrix3, Point3, UnitQuaternion, Vector3};

use super::dots::{self, Dot};
use super::least_squares::{minimise, nudged};
use super::marker::{self, COLUMNS, CORNERS, ROWS};
use crate::camera::Intrinsics;

/// Of more rings than this, only the largest are tried as corners.
const MAX_RINGS: usize = 12;
const MIN_DOTS: usize = COLUMNS * ROWS * 3 / 4;

/// The marker as one image shows it.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    /// In the optical frame.
    pub pose: Isometry3<f64>,
    /// How far its dots are from where that pose puts them: the root mean square, in pixels.
    pub error: f64,
}

/// Finds the marker, whose five rings must show.
pub fn sight(image: &GrayImage, camera: &Intrinsics) -> Option<Sighting> {
    let dots = dots::find(image);
    let rays: Vec<_> = dots.iter().map(|dot| camera.ray(dot.centre.into())).collect();
    let mut rings: Vec<_> = (0..dots.len()).filter(|&index| dots[index].is_ring).collect();
    rings.sort_by(|&a, &b| dots[b].radius.total_cmp(&dots[a].radius));
    rings.truncate(MAX_RINGS);
    let count = rings.len();
    let (homography, pairs) = (0..count.pow(4)).find_map(|choice| {
        let corners = [0, 1, 2, 3].map(|place| rays[rings[choice / count.pow(place) % count]]);
        let turns_right =
            |i: usize| (corners[(i + 1) % 4] - corners[i]).cross(&(corners[(i + 2) % 4] - corners[i])).z > 0.0;
        let homography = (0..4).all(turns_right).then(|| homography(corners)).flatten()?;
        Some((homography, pair(&homography, &dots, camera)?))
    })?;

    let errors = |pose: &Isometry3<f64>| -> Vec<f64> {
        let error = |(point, dot): &(Point3<f64>, Dot)| {
            let [u, v] = camera.project(&(pose * point)).unwrap_or([f64::NAN; 2]);
            [u - dot.centre.x, v - dot.centre.y]
        };
        pairs.iter().flat_map(error).collect()
    };
    let rough = rough_pose(&homography);
    let pose = nudged(&rough, &minimise(6, |step| errors(&nudged(&rough, step)))?.values);
    Some(Sighting {
        pose,
        error: (errors(&pose).iter().map(|error| error * error).sum::<f64>() / pairs.len() as f64).sqrt(),
    })
}

/// From the marker's `(x, y, 1)` to rays, given those of its corners.
fn homography(rays: [Vector3<f64>; 4]) -> Option<Matrix3<f64>> {
    let from_basis = |[a, b, c, d]: [Vector3<f64>; 4]| {
        let three = Matrix3::from_columns(&[a, b, c]);
        Some(three * Matrix3::from_diagonal(&(three.try_inverse()? * d)))
    };
    Some(
        from_basis(rays)?
            * from_basis(CORNERS.map(|corner| marker::dot(corner).xy().to_homogeneous()))?.try_inverse()?,
    )
}

/// Each of the marker's dots with the one that is seen in its place, if enough are.
fn pair(homography: &Matrix3<f64>, dots: &[Dot], camera: &Intrinsics) -> Option<Vec<(Point3<f64>, Dot)>> {
    let seen = |number: usize| {
        let (point, ray) = (marker::dot(number), homography * marker::dot(number).xy().to_homogeneous());
        let [u, v] = camera.project(&(ray / ray.z).into())?;
        let is_there = |dot: &&Dot| {
            (dot.centre.x - u).hypot(dot.centre.y - v) < 0.7 * dot.radius && dot.is_ring == marker::is_ring(number)
        };
        dots.iter().find(is_there).map(|&dot| (point, dot))
    };
    seen(1)?;
    Some((0..COLUMNS * ROWS).filter_map(seen).collect::<Vec<_>>()).filter(|pairs| pairs.len() >= MIN_DOTS)
}

fn rough_pose(homography: &Matrix3<f64>) -> Isometry3<f64> {
    let scale = (homography.column(0).norm() * homography.column(1).norm()).sqrt() * homography[(2, 2)].signum();
    let [x, y, origin] = [0, 1, 2].map(|column| homography.column(column) / scale);
    Isometry3::from_parts(origin.into(), UnitQuaternion::face_towards(&x.cross(&y), &y))
}
