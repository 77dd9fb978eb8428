//! Paints leaves, fruit and the far canopy.

use std::f64::consts::{PI, TAU};

use image::{Rgba, RgbaImage};
use nalgebra::{Vector2, Vector3};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::vine::{LEAF, PETAL, STEM};
use crate::render::encode;
use crate::shape::{Colour, Skin, blade_edge, mottle};

/// The atlas's columns and rows, and each cell's pixels.
const CELLS: [u32; 2] = [4, 6];
const CELL: [u32; 2] = [192, 112];
/// The first cells are healthy leaflets, and as many again are blighted.
const SHADES: u32 = 10;
pub const STALK_CELL: u32 = 2 * SHADES + 2;
pub const ANTHER_CELL: u32 = STALK_CELL + 1;

pub fn cell_of(skin: Skin) -> u32 {
    match skin {
        Skin::Leaf(shade) => u32::from(shade) % SHADES,
        Skin::Blighted(shade) => SHADES + u32::from(shade) % SHADES,
        Skin::Sepal => 2 * SHADES,
        Skin::Petal => 2 * SHADES + 1,
    }
}

/// Texture coordinates for a point of a cell, along it and across it from 0 to 1.
pub fn in_atlas(cell: u32, along: f64, across: f64) -> [f64; 2] {
    let [column, row] = [cell % CELLS[0], cell / CELLS[0]].map(f64::from);
    [(column + 0.01 + 0.98 * along) / f64::from(CELLS[0]), 1.0 - (row + 0.01 + 0.98 * across) / f64::from(CELLS[1])]
}

/// Between about -1 and 1, with detail at three scales.
fn noise(at: Vector2<f64>, seed: f64) -> f64 {
    [(1.0, 0.6), (2.7, 0.35), (7.1, 0.2)]
        .iter()
        .map(|(scale, gain)| gain * mottle(&(at * *scale).push(seed * scale)))
        .sum()
}

fn rgba(colour: Colour, is_solid: bool) -> Rgba<u8> {
    let [r, g, b] = encode(colour.map(|value| value.max(0.0))).0;
    Rgba([r, g, b, if is_solid { 255 } else { 0 }])
}

struct Leaflet {
    green: Colour,
    seed: f64,
    /// The centre and radius of each.
    lesions: Vec<(Vector2<f64>, f64)>,
}

impl Leaflet {
    fn new(rng: &mut impl RngExt, lesions: usize) -> Self {
        let tint = Vector3::new(rng.random_range(0.9..1.9), rng.random_range(0.9..1.3), rng.random_range(0.7..1.6));
        let green = LEAF.component_mul(&tint) * rng.random_range(0.8..1.5);
        let lesion =
            |_| (Vector2::new(rng.random_range(0.2..0.8), rng.random_range(-0.16..0.16)), rng.random_range(0.08..0.17));
        Self { green, lesions: (0..lesions).map(lesion).collect(), seed: rng.random_range(0.0..50.0) }
    }

    /// `side` goes from -1 to 1.
    fn colour(&self, along: f64, side: f64) -> Colour {
        let at = Vector2::new(along, 0.29 * side);
        let sweep =
            (6.0 * along - 1.9 * side.abs().powf(0.8) + 0.12 * noise(at * 9.0, self.seed) + 0.3 * side.signum())
                .rem_euclid(1.0);
        let vein = (1.0 - side.abs() / (0.05 * (1.15 - along))).max(0.7 * (1.0 - (sweep - 0.5).abs() / 0.05)).max(0.0);
        // The blade puckers between its veins, which catches the light on one side of each.
        let relief = 1.0
            + 0.2 * (TAU * sweep).sin()
            + 0.22 * noise(at * 45.0, self.seed)
            + 0.2 * noise(at * 7.0, self.seed)
            + 0.12 * side;
        let healthy = (self.green * relief).lerp(&Colour::new(0.2, 0.32, 0.09), 0.8 * vein);
        let depth =
            self.lesions.iter().map(|(centre, radius)| 1.0 - (at - centre).norm() / radius).fold(-9.0, f64::max);
        let depth = depth + 0.35 * noise(at * 22.0, self.seed + 3.0);
        let dead = Colour::new(0.1, 0.06, 0.028) * (1.0 + 0.5 * noise(at * 35.0, self.seed) + 0.4 * depth);
        let halo = healthy.lerp(&Colour::new(0.3, 0.33, 0.09), (0.8 + 1.8 * depth).clamp(0.0, 0.8));
        halo.lerp(&dead, (8.0 * depth).clamp(0.0, 1.0))
    }
}

/// All that the foliage is made of.
pub fn atlas(seed: u64) -> RgbaImage {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let leaflets: Vec<_> = (0..2 * SHADES)
        .map(|cell| Leaflet::new(&mut rng, if cell < SHADES { 0 } else { 2 + cell as usize % 3 }))
        .collect();
    RgbaImage::from_fn(CELLS[0] * CELL[0], CELLS[1] * CELL[1], |x, y| {
        let cell = y / CELL[1] * CELLS[0] + x / CELL[0];
        let (along, side) = (
            f64::from(x % CELL[0]) / f64::from(CELL[0] - 1),
            2.0 * f64::from(y % CELL[1]) / f64::from(CELL[1] - 1) - 1.0,
        );
        let grain = 1.0 + 0.2 * noise(Vector2::new(6.0 * along, 14.0 * side), 1.0);
        let is_in_point = side.abs() < (PI * (0.25 + 0.75 * along)).sin();
        match cell {
            STALK_CELL => rgba(1.2 * STEM * grain, true),
            ANTHER_CELL => rgba(0.85 * PETAL * grain, true),
            _ if cell == cell_of(Skin::Sepal) => rgba(0.8 * STEM * grain, is_in_point),
            _ if cell == cell_of(Skin::Petal) => {
                rgba(PETAL * (0.6 + 0.4 * grain - 0.15 * (1.0 - 5.0 * side.abs()).max(0.0)), is_in_point)
            }
            _ => rgba(leaflets[cell as usize].colour(along, side), side.abs() < blade_edge(along, side)),
        }
    })
}

/// A fruit's skin, with the calyx at the top.
pub fn fruit(skin: Colour, shoulder: Colour) -> RgbaImage {
    RgbaImage::from_fn(64, 32, |x, y| {
        let (around, height) = (TAU * f64::from(x) / 64.0, (PI * f64::from(y) / 31.0).cos());
        let streaks = mottle(&Vector3::new(4.0 * around.cos(), 4.0 * around.sin(), 1.5 * height));
        rgba(skin.lerp(&shoulder, (height + 0.25 * streaks).clamp(0.0, 1.0)) * (1.0 + 0.05 * streaks), true)
    })
}

/// The rows further back, as leaflets in ever more light, with glass showing between them. It tiles sideways.
pub fn canopy(leaflets: &RgbaImage, seed: u64) -> RgbaImage {
    const SIDE: i32 = 768;
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut image = RgbaImage::from_pixel(SIDE as u32, SIDE as u32, rgba(Colour::new(0.6, 0.65, 0.62), true));
    for layer in 0..4200 {
        let (centre, turn) =
            ([(); 2].map(|()| rng.random_range(0..SIDE)), nalgebra::Rotation2::new(rng.random_range(-2.9..-0.2)));
        let (cell, light) = (rng.random_range(0..SHADES), rng.random_range(0.15..0.55) + f64::from(layer) / 12_000.0);
        for (dx, dy) in (-18..=18).flat_map(|dx| (-18..=18).map(move |dy| (dx, dy))) {
            let at = turn * Vector2::new(f64::from(dx), f64::from(dy)) / 34.0;
            let [u, v] = in_atlas(cell, (at.x + 0.5).clamp(0.0, 1.0), (at.y / 0.58 + 0.5).clamp(0.0, 1.0));
            let Rgba([r, g, b, solid]) =
                leaflets[((u * f64::from(leaflets.width())) as u32, ((1.0 - v) * f64::from(leaflets.height())) as u32)];
            if solid > 0 {
                let [r, g, b] = [r, g, b].map(|value| (f64::from(value) * light) as u8);
                image[((centre[0] + dx).rem_euclid(SIDE) as u32, (centre[1] + dy).rem_euclid(SIDE) as u32)] =
                    Rgba([r, g, b, 255]);
            }
        }
    }
    image
}
