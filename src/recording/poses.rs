//! A camera's path, from a TUM trajectory file.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nalgebra::Isometry3;

use crate::camera::{Transform, nearest};
use crate::text::number;

/// An entry this close to an image's stamp is that image's; files round their stamps.
const SAME_MOMENT: Duration = Duration::from_millis(1);
/// Between poses further apart than this, the camera could have been anywhere.
const MAX_GAP: Duration = Duration::from_secs(1);

pub struct Poses(BTreeMap<Duration, Isometry3<f64>>);

/// The entry of a file that is about the image with this stamp.
pub fn at_moment<T>(entries: &BTreeMap<Duration, T>, stamp: Duration) -> Option<&T> {
    nearest(entries, stamp).filter(|(other, _)| other.abs_diff(stamp) <= SAME_MOMENT).map(|(_, entry)| entry)
}

/// Parses a time such as an image's file stem.
pub fn seconds(field: &str) -> Result<Duration> {
    Duration::try_from_secs_f64(number(field)?).with_context(|| format!("{field:?} is not a time in seconds"))
}

impl Poses {
    /// Each line is `seconds tx ty tz qx qy qz qw`, the optical frame's pose in the world.
    pub fn parse(text: &str) -> Result<Self> {
        let mut poses = BTreeMap::new();
        for (number, line) in (1..).zip(text.lines()) {
            let line = line.split('#').next().unwrap_or_default();
            // TUM's own tools take commas as well as spaces.
            let fields: Vec<_> =
                line.split(|c: char| c == ',' || c.is_whitespace()).filter(|field| !field.is_empty()).collect();
            if !fields.is_empty() {
                let (stamp, pose) = pose(&fields).with_context(|| format!("line {number}"))?;
                ensure!(
                    poses.insert(stamp, pose).is_none_or(|earlier| earlier == pose),
                    "line {number}: a second pose for {}",
                    fields[0]
                );
            }
        }
        ensure!(!poses.is_empty(), "it holds no pose");
        Ok(Self(poses))
    }

    /// Interpolates, and never extrapolates.
    pub fn at(&self, stamp: Duration) -> Option<Isometry3<f64>> {
        if let Some(pose) = at_moment(&self.0, stamp) {
            return Some(*pose);
        }
        let ((&start, before), (&end, after)) = (self.0.range(..stamp).next_back()?, self.0.range(stamp..).next()?);
        before
            .try_lerp_slerp(after, (stamp - start).div_duration_f64(end - start), 1e-12)
            .filter(|_| end - start <= MAX_GAP + SAME_MOMENT)
    }
}

fn pose(fields: &[&str]) -> Result<(Duration, Isometry3<f64>)> {
    let &[_, x, y, z, i, j, k, w] = &fields.iter().map(|field| number(field)).collect::<Result<Vec<_>, _>>()?[..]
    else {
        bail!("expected the 8 numbers \"seconds tx ty tz qx qy qz qw\", not {}", fields.len());
    };
    Ok((seconds(fields[0])?, Transform::isometry([x, y, z, i, j, k, w]).map_err(anyhow::Error::msg)?))
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const PATH: &str = "# a quarter turn\r\n10 0 0 0 0 0 0 1\r\n\r\n11,2,0,0,0,0,0.7071,0.7071\r\n20 9 0 0 0 0 0 1";

    #[test]
    fn poses_are_interpolated_but_not_across_gaps_or_past_the_ends() {
        let poses = Poses::parse(PATH).unwrap();
        let halfway = poses.at(Duration::from_millis(10_500)).unwrap();
        assert_abs_diff_eq!(halfway.translation.x, 1.0);
        assert_abs_diff_eq!(halfway.rotation.angle().to_degrees(), 45.0, epsilon = 1e-6);
        assert_eq!(
            [9_990, 15_000, 20_000, 20_010].map(|ms| poses.at(Duration::from_millis(ms)).is_some()),
            [false, false, true, false]
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_file_names_the_line_or_gives_finite_poses(at in 20..PATH.len(), junk in "([ ,#.0-9-]|nan|1e400){0,3}") {
            match Poses::parse(&format!("{}{junk}{}", &PATH[..at], &PATH[at + 1..])) {
                Ok(poses) => prop_assert!(poses.0.values().all(|pose| pose.to_matrix().iter().all(|v| v.is_finite()))),
                Err(error) => prop_assert!(error.to_string().starts_with("line ")),
            }
        }
    }
}
