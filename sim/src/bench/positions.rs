//! `positions`: how well one frame places fruit in trusses behind leaves.

use std::f64::consts::FRAC_PI_2;
use std::time::{Duration, Instant};

use anyhow::Result;
use nalgebra::{Isometry3, Vector3};
use rand::RngExt;
use serde_json::json;
use tomatobot::locate::{Form, locate};

use super::shot::{Optics, Shot};
use super::{percent, quantile};
use crate::greenhouse::Greenhouse;
use crate::shape::Colour;

/// The squared Mahalanobis distance that holds 95% of a normal distribution in three dimensions.
const ELLIPSOID_95: f64 = 7.815;
/// Daylight, twice as often as dusk or red and blue lamps.
const LIGHTS: [Colour; 4] =
    [Colour::new(1.0, 1.0, 1.0), Colour::new(1.0, 1.0, 1.0), Colour::new(0.2, 0.17, 0.15), Colour::new(1.1, 0.2, 1.2)];

#[derive(clap::Args)]
pub struct Positions {
    /// The first scene
    #[arg(long, default_value_t = 1000)]
    seed: u64,
    /// How many scenes, of about a dozen fruit each
    #[arg(long, default_value_t = 200)]
    scenes: u64,
}

fn shot(seed: u64) -> Result<Shot> {
    let mut scene = Greenhouse::trusses(seed);
    let (light, window) = (LIGHTS[scene.rng.random_range(0..LIGHTS.len())], scene.rng.random_range(1..=2));
    Shot::take(
        &scene.shapes,
        Duration::ZERO,
        Isometry3::rotation(Vector3::x() * -FRAC_PI_2),
        Optics { light, window, ..Optics::USUAL },
        &mut scene.rng,
    )
}

impl Positions {
    pub fn run(self) -> Result<()> {
        let [mut errors, mut mostly_hidden, mut radius_errors, mut hidden_errors, mut times] =
            [(); 5].map(|()| Vec::new());
        let (mut half_hidden, mut covered) = (0, 0);
        for scene in 0..self.scenes {
            let Shot { frame, fruit } = shot(self.seed.wrapping_add(scene))?;
            for truth in fruit {
                let started = Instant::now();
                let found = locate(&frame, &truth.bbox, Form::Fruit);
                times.push(started.elapsed().as_secs_f64() * 1e3);
                half_hidden += usize::from(truth.hidden > 0.5);
                let Ok(found) = found else { continue };
                let offset = found.position - truth.centre;
                errors.push(offset.norm() * 1e3);
                mostly_hidden.extend((truth.hidden > 0.5).then_some(offset.norm() * 1e3));
                radius_errors.push((found.radius - truth.radius).abs() * 1e3);
                hidden_errors.push((found.hidden - truth.hidden).abs() * 1e2);
                covered += usize::from(
                    found
                        .covariance
                        .try_inverse()
                        .is_some_and(|inverse| offset.dot(&(inverse * offset)) < ELLIPSOID_95),
                );
            }
        }
        let figures = json!({
            "fruit": times.len(),
            "over_half_hidden_percent": percent(half_hidden, times.len()),
            "located_percent": percent(errors.len(), times.len()),
            "error_median_mm": quantile(&mut errors, 0.5),
            "error_p95_mm": quantile(&mut errors, 0.95),
            "over_half_hidden_error_median_mm": quantile(&mut mostly_hidden, 0.5),
            "radius_error_median_mm": quantile(&mut radius_errors, 0.5),
            "hidden_error_median_points": quantile(&mut hidden_errors, 0.5),
            "in_95_ellipsoid_percent": percent(covered, errors.len()),
            "median_ms": quantile(&mut times, 0.5),
        });
        println!("{figures}");
        Ok(())
    }
}
