//! Finds dark ellipses on a light ground, with their centres to a fraction of a pixel.

use image::GrayImage;
use nalgebra::{Matrix2, Vector2};

/// A pixel is dark below this share of the mean around it.
const DARK: f32 = 0.75;
const MIN_PIXELS: usize = 16;

#[derive(Clone, Copy)]
pub struct Dot {
    pub centre: Vector2<f64>,
    /// Of its longer axis.
    pub radius: f64,
    pub is_ring: bool,
}

pub fn find(image: &GrayImage) -> Vec<Dot> {
    let (width, height) = image.dimensions();
    let surroundings = image::imageops::fast_blur(image, width.max(height) as f32 / 24.0);
    let mut dark: Vec<_> =
        image.iter().zip(surroundings.iter()).map(|(&own, &mean)| f32::from(own) < DARK * f32::from(mean)).collect();
    let (mut dots, mut blob) = (Vec::new(), Vec::new());
    for start in 0..dark.len() {
        blob.clear();
        blob.extend(std::mem::take(&mut dark[start]).then_some([start as u32 % width, start as u32 / width]));
        let mut done = 0;
        while let Some(&[x, y]) = blob.get(done) {
            let neighbours = [[x.wrapping_sub(1), y], [x + 1, y], [x, y.wrapping_sub(1)], [x, y + 1]];
            blob.extend(
                neighbours
                    .into_iter()
                    .filter(|&[x, y]| x < width && y < height && std::mem::take(&mut dark[(y * width + x) as usize])),
            );
            done += 1;
        }
        dots.extend((blob.len() >= MIN_PIXELS).then(|| measure(image, &blob)).flatten());
    }
    dots
}

fn middle([x, y]: [u32; 2]) -> Vector2<f64> {
    Vector2::new(f64::from(x) + 0.5, f64::from(y) + 0.5)
}

fn measure(image: &GrayImage, blob: &[[u32; 2]]) -> Option<Dot> {
    let count = blob.len() as f64;
    let rough = blob.iter().map(|&pixel| middle(pixel)).sum::<Vector2<f64>>() / count;
    let spread =
        blob.iter().map(|&pixel| (middle(pixel) - rough) * (middle(pixel) - rough).transpose()).sum::<Matrix2<f64>>()
            / count;
    // A full ellipse fills all of the one with its moments, and a ring with half its width open fills 60%.
    let fill = count / (4.0 * std::f64::consts::PI * spread.determinant().sqrt());
    let is_open = !blob.contains(&[rough.x as u32, rough.y as u32]);
    let shape = (spread * if is_open { 3.3 } else { 4.0 }).try_inverse()?;
    let reach = |pixel| ((middle(pixel) - rough).dot(&(shape * (middle(pixel) - rough)))).sqrt();
    let (short, long) =
        (shape.symmetric_eigenvalues().max().powf(-0.5), shape.symmetric_eigenvalues().min().powf(-0.5));
    if fill < if is_open { 0.4 } else { 0.8 }
        || long > 4.0 * short
        || blob.iter().any(|&pixel| reach(pixel) > 1.15 + 1.0 / short)
    {
        return None;
    }

    // The centre of darkness, against the paper just around it.
    let span = |axis: usize| {
        let (low, high) = (rough[axis] - 1.8 * long, rough[axis] + 1.8 * long);
        low as u32..(high as u32 + 1).min([image.width(), image.height()][axis])
    };
    let pixels =
        || span(1).flat_map(|y| span(0).map(move |x| [x, y])).map(|pixel| (pixel, f64::from(image[pixel.into()][0])));
    let mean = |within: std::ops::Range<f64>| {
        let chosen = pixels().filter(|&(pixel, _)| within.contains(&reach(pixel)));
        let (sum, count) = chosen.fold((0.0, 0.0), |(sum, count), (_, value)| (sum + value, count + 1.0));
        sum / count
    };
    let (paper, ink) = (mean(1.35..1.8), mean(0.62..0.85));
    let (mut sum, mut total) = (Vector2::zeros(), 0.0);
    for (pixel, value) in pixels().filter(|&(pixel, _)| reach(pixel) < 1.5) {
        // Only the edge's grey counts, so uneven light on the paper does not.
        let darkness = (((paper - value) / (paper - ink) - 0.15) / 0.7).clamp(0.0, 1.0);
        (sum, total) = (sum + middle(pixel) * darkness, total + darkness);
    }
    (total > 0.0).then(|| Dot { centre: sum / total, radius: long, is_ring: is_open })
}
