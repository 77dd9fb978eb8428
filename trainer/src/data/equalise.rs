//! Contrast-limited adaptive histogram equalisation (Zuiderveld, 1994) of brightness, leaving hue alone.

use image::{Rgb, RgbImage};

const TILES: usize = 8;
/// No level may hold more than this many times its even share.
const CLIP_LIMIT: f32 = 2.0;

fn brightness(&Rgb([r, g, b]): &Rgb<u8>) -> usize {
    (77 * usize::from(r) + 150 * usize::from(g) + 29 * usize::from(b)) >> 8
}

pub fn equalise(image: &mut RgbImage) {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let mut curves = vec![[0f32; 256]; TILES * TILES];
    for (x, y, pixel) in image.enumerate_pixels() {
        curves[y as usize * TILES / height * TILES + x as usize * TILES / width][brightness(pixel)] += 1.0;
    }
    curves.iter_mut().for_each(histogram_to_curve);
    // The two nearest tiles along an axis, and the share of the second.
    let between = |at: u32, length: usize| {
        let at = ((at as f32 + 0.5) * TILES as f32 / length as f32 - 0.5).clamp(0.0, (TILES - 1) as f32);
        (at as usize, (at as usize + 1).min(TILES - 1), at.fract())
    };
    let columns: Vec<_> = (0..width as u32).map(|x| between(x, width)).collect();
    for (y, pixels) in (0..).zip(image.rows_mut()) {
        let (upper, lower, down) = between(y, height);
        for (pixel, &(left, right, across)) in pixels.zip(&columns) {
            let level = brightness(pixel);
            let of_row = |row: usize| {
                curves[row * TILES + left][level] * (1.0 - across) + curves[row * TILES + right][level] * across
            };
            let change = of_row(upper) * (1.0 - down) + of_row(lower) * down - level as f32;
            pixel.0.iter_mut().for_each(|channel| *channel = (f32::from(*channel) + change + 0.5) as u8);
        }
    }
}

fn histogram_to_curve(levels: &mut [f32; 256]) {
    let total = levels.iter().sum::<f32>().max(1.0);
    let limit = CLIP_LIMIT * total / 256.0;
    let spare = (total - levels.iter().map(|count| count.min(limit)).sum::<f32>()) / 256.0;
    let mut below = 0.0;
    for level in levels {
        below += level.min(limit) + spare;
        *level = 255.0 * below / total;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faint_stripes_gain_the_limited_contrast_in_shade_and_in_sun() {
        let mut image = RgbImage::from_fn(128, 128, |x, y| Rgb([if x < 64 { 30 } else { 200 } + (y % 16) as u8; 3]));
        equalise(&mut image);
        // Sixteen levels hold 2/256 of a tile each after clipping, and each level gets 0.875/256 back.
        for x in [8, 120] {
            let contrast = f32::from(image[(x, 15)][0] - image[(x, 0)][0]);
            assert!((contrast - 15.0 * 2.875).abs() <= 1.0, "{contrast}");
        }
    }
}
