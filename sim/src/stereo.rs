//! The errors of a RealSense D435's depth.

use image::{ImageBuffer, Luma, RgbImage};
use rand::RngExt;

use crate::render::Millimetres;

const BASELINE: f32 = 0.05;
/// The standard deviation of disparity, in pixels.
const NOISE: f32 = 0.08;
/// Matching finds nothing in a highlight, where even the darkest channel is this bright.
const GLARE: u8 = 165;

/// A value of zero mean and unit deviation, nearly normal.
pub fn normal(rng: &mut impl RngExt) -> f64 {
    (0..3).map(|_| rng.random_range(-1.0..1.0)).sum()
}

/// Spoils exact depth in metres. `window` is how many pixels to each side the matcher's window reaches.
pub fn measure(metres: &[f32], colour: &RgbImage, focal: f32, window: usize, rng: &mut impl RngExt) -> Millimetres {
    let (width, scale) = (colour.width() as usize, focal * BASELINE);
    let exact: Vec<_> = metres.iter().map(|depth| scale / depth).collect();
    // A window on an edge mostly matches the nearer surface, and gives something between the two beside that.
    let fattened = filtered(&exact, width, window / 2, |run| run.iter().copied().fold(0.0, f32::max));
    let is_edge = |index: usize| fattened[index] - exact[index] > 1.0;
    let edged: Vec<_> =
        (0..exact.len()).map(|index| if is_edge(index) { fattened[index] } else { exact[index] }).collect();
    let mean = |run: &[f32]| run.iter().sum::<f32>() / run.len() as f32;
    let smeared = filtered(&edged, width, window, mean);
    let white: Vec<f32> = exact.iter().map(|_| rng.random_range(-1.0..1.0)).collect();
    let noise = filtered(&filtered(&white, width, 2, mean), width, 1, mean);
    let gain = NOISE / (noise.iter().map(|value| value * value).sum::<f32>() / noise.len() as f32).sqrt();

    let mut image = ImageBuffer::new(colour.width(), colour.height());
    for y in 0..colour.height() {
        // The leftmost column of the right camera's image that anything further right has reached.
        let mut covered = f32::MAX;
        for x in (0..colour.width()).rev() {
            let index = y as usize * width + x as usize;
            let column = x as f32 - exact[index];
            let is_seen = column < covered + 0.5 && colour[(x, y)].0.iter().any(|&value| value < GLARE);
            covered = covered.min(column);
            image[(x, y)] =
                Luma([if is_seen { (1e3 * scale / (smeared[index] + gain * noise[index])).round() as u16 } else { 0 }]);
        }
    }
    image
}

/// Applies `combine` to each pixel's neighbours along the rows, and then down the columns.
fn filtered(values: &[f32], width: usize, reach: usize, combine: impl Fn(&[f32]) -> f32) -> Vec<f32> {
    let turned = |values: &[f32], width: usize| {
        let (height, mut result) = (values.len() / width, vec![0.0; values.len()]);
        for (y, row) in values.chunks(width).enumerate() {
            (0..width).for_each(|x| {
                result[x * height + y] = combine(&row[x.saturating_sub(reach)..(x + reach + 1).min(width)])
            });
        }
        result
    };
    turned(&turned(values, width), values.len() / width)
}
