//! The pinhole camera with OpenCV's lens distortion, as ROS calibrates it.

use std::path::Path;

use anyhow::Context;
use nalgebra::{Point3, Vector3};
use serde::Deserialize;

use super::lens::Lens;
use super::{FrameError, Header, Info};

/// The fields of view, in degrees across the image, that a real calibration can give.
const FIELDS_OF_VIEW: std::ops::RangeInclusive<f64> = 5.0..=160.0;

/// Maps between pixels and rays in the optical frame: x right, y down, z forward.
///
/// Pixels are continuous as in [`crate::detect::BBox`], so the centre of pixel `(0, 0)` is `(0.5, 0.5)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Intrinsics {
    size: (u32, u32),
    focal: [f64; 2],
    centre: [f64; 2],
    lens: Lens,
}

impl Intrinsics {
    /// From the fields of `sensor_msgs/CameraInfo`, in which pixel centres are whole numbers.
    pub fn new(size: (u32, u32), k: &[f64], distortion_model: &str, d: &[f64]) -> Result<Self, FrameError> {
        let refuse = |cause: String| Err(FrameError::Calibration(cause));
        let &[fx, _, cx, _, fy, cy, _, _, _] = k else { return refuse(format!("K has {} numbers, not 9", k.len())) };
        if k.iter().all(|&value| value == 0.0) {
            return refuse("K is all zero".into());
        }
        let (width, height) = (f64::from(size.0), f64::from(size.1));
        let field_of_view = 2.0 * (width / 2.0).atan2(fx).to_degrees();
        let is_central = (0.25..0.75).contains(&(cx / width)) && (0.25..0.75).contains(&(cy / height));
        if !(FIELDS_OF_VIEW.contains(&field_of_view) && (0.5..2.0).contains(&(fy / fx)) && is_central) {
            return refuse(format!("fx {fx}, fy {fy}, cx {cx} and cy {cy} cannot belong to a {width}x{height} image"));
        }
        let camera =
            Self { size, focal: [fx, fy], centre: [cx + 0.5, cy + 0.5], lens: Lens::new(distortion_model, d)? };
        // Real calibrations are often poor in the very corners, so this is tried a little way in.
        let returns = |at: [f64; 2]| {
            camera.project(&camera.ray(at).into()).is_some_and(|[u, v]| (u - at[0]).hypot(v - at[1]) < 1.0)
        };
        if ![0.15, 0.85].iter().all(|share| returns([share * width, share * height])) {
            return refuse(format!("the distortion {d:?} folds the {width}x{height} image over itself"));
        }
        Ok(camera)
    }

    /// From a file as for [`Self::from_yaml`].
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || anyhow::Ok(Self::from_yaml(&crate::text::read(path)?)?);
        read().with_context(|| format!("cannot use the calibration {}", path.display()))
    }

    /// As a message.
    pub fn info(&self, header: Header) -> Info {
        let ([fx, fy], [cx, cy], (model, d)) = (self.focal, self.centre.map(|c| c - 0.5), self.lens.describe());
        Info { header, size: self.size, k: vec![fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0], model: model.into(), d }
    }

    /// From the YAML file that ROS's `camera_calibration` writes, or a `CameraInfo` message printed as YAML.
    pub fn from_yaml(text: &str) -> Result<Self, FrameError> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a matrix must be a list of numbers, or hold one as `data`")]
        enum Matrix {
            Shaped { data: Vec<f64> },
            Flat(Vec<f64>),
        }
        #[derive(Deserialize)]
        struct File {
            #[serde(alias = "width")]
            image_width: u32,
            #[serde(alias = "height")]
            image_height: u32,
            #[serde(alias = "k", alias = "K")]
            camera_matrix: Matrix,
            distortion_model: Option<String>,
            #[serde(alias = "d", alias = "D")]
            distortion_coefficients: Option<Matrix>,
        }
        let numbers = |(Matrix::Shaped { data } | Matrix::Flat(data))| data;
        // `ros2 topic echo` ends a message with an empty second document.
        let file: File = serde_norway::from_str(text.trim_end().trim_end_matches("---"))
            .map_err(|error| FrameError::Calibration(error.to_string()))?;
        let (model, d) =
            (file.distortion_model.as_deref().unwrap_or("plumb_bob"), file.distortion_coefficients.map(numbers));
        Self::new((file.image_width, file.image_height), &numbers(file.camera_matrix), model, &d.unwrap_or_default())
    }

    /// Width and height of its images.
    pub fn size(&self) -> (u32, u32) {
        self.size
    }

    /// The horizontal focal length in pixels.
    pub fn focal(&self) -> f64 {
        self.focal[0]
    }

    /// The focal lengths and the centre.
    pub(crate) fn pinhole(&self) -> [[f32; 2]; 2] {
        [self.focal, self.centre].map(|pair| pair.map(|pixels| pixels as f32))
    }

    /// The lens's coefficients, unless it is a fisheye.
    pub(crate) fn polynomial(&self) -> Option<[f32; 8]> {
        match self.lens {
            Lens::Pinhole => Some([0.0; 8]),
            Lens::Polynomial(coefficients) => Some(coefficients.map(|value| value as f32)),
            Lens::Fisheye(_) => None,
        }
    }

    /// The x of each pixel's ray, row by row, and then each one's y.
    pub(crate) fn all_rays(&self) -> Vec<f32> {
        let centres =
            (0..self.size.1).flat_map(|v| (0..self.size.0).map(move |u| [u, v].map(|at| f64::from(at) + 0.5)));
        let (rights, downs): (Vec<_>, Vec<_>) =
            centres.map(|at| self.ray(at)).map(|ray| (ray.x as f32, ray.y as f32)).unzip();
        [rights, downs].concat()
    }

    /// Refuses an image of another size.
    pub fn check_size(&self, image: &'static str, size: (u32, u32)) -> Result<(), FrameError> {
        if size == self.size { Ok(()) } else { Err(FrameError::Size { image, size, calibrated: self.size }) }
    }

    /// The point at depth 1 that this pixel sees.
    #[inline]
    pub fn ray(&self, [u, v]: [f64; 2]) -> Vector3<f64> {
        let seen = [(u - self.centre[0]) / self.focal[0], (v - self.centre[1]) / self.focal[1]];
        let [x, y] = if matches!(self.lens, Lens::Pinhole) { seen } else { self.lens.undistort(seen) };
        Vector3::new(x, y, 1.0)
    }

    /// Where a point in front of the camera appears, which may be outside the image.
    #[inline]
    pub fn project(&self, point: &Point3<f64>) -> Option<[f64; 2]> {
        let [x, y] = self.lens.distort([point.x / point.z, point.y / point.z]).filter(|_| point.z > 0.0)?;
        Some([x * self.focal[0] + self.centre[0], y * self.focal[1] + self.centre[1]])
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{K, seeded};

    #[test]
    fn a_distorted_projection_matches_a_value_worked_by_hand() {
        // x = 0.5: r2 = 0.25, gain 1.025, shift (0.02 * 0.75, 0.01 * 0.25).
        let camera = Intrinsics::new((640, 480), &K, "plumb_bob", &[0.1, 0.0, 0.01, 0.02, 0.0]).unwrap();
        assert_abs_diff_eq!(
            &camera.project(&Point3::new(1.0, 0.0, 2.0)).unwrap()[..],
            &[636.5, 241.5][..],
            epsilon = 1e-9
        );
    }

    #[test]
    fn impossible_calibrations_are_refused_with_the_cause() {
        let cause = |size, k: &[f64], model| Intrinsics::new(size, k, model, &[0.1]).unwrap_err().to_string();
        assert!(cause((640, 480), &[0.0; 9], "").contains("all zero"));
        assert!(cause((1920, 1080), &K, "plumb_bob").contains("cannot belong"));
        assert!(cause((640, 480), &K.map(|v| v * f64::NAN), "plumb_bob").contains("cannot belong"));
        assert!(cause((640, 480), &K, "ftheta").contains("ftheta"));
        assert!(Intrinsics::new((640, 480), &K, "plumb_bob", &[-9.0]).unwrap_err().to_string().contains("folds"));
    }

    #[test]
    fn a_calibration_file_and_an_echoed_message_give_the_same_camera() {
        let file = format!("image_width: 640\nimage_height: 480\ncamera_matrix: {{rows: 3, cols: 3, data: {K:?}}}");
        let echo = format!("height: 480\nwidth: 640\ndistortion_model: plumb_bob\nd: [0, 0, 0, 0, 0]\nk: {K:?}\n---\n");
        assert_eq!(Intrinsics::from_yaml(&file).unwrap(), Intrinsics::from_yaml(&echo).unwrap());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn projecting_undoes_the_ray(u in 0.0..640.0, v in 0.0..480.0, k1 in -0.15..0.15, p1 in -0.01..0.01) {
            let camera = Intrinsics::new((640, 480), &K, "plumb_bob", &[k1, 0.02, p1, -p1, 0.0]).unwrap();
            let [x, y] = camera.project(&(camera.ray([u, v]) * 0.7).into()).unwrap();
            prop_assert!((x - u).hypot(y - v) < 0.01);
        }
    }
}
