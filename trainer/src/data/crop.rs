//! One random view of a photo: mirror, rotation, scale and light, for pixels and boxes alike.

use image::{Rgb, RgbImage};
use rand::RngExt;
use tomatobot::detect::{BBox, PADDING};

use crate::recipe::Augment;

type Matrix = [[f32; 2]; 2];

fn times(m: &Matrix, [x, y]: [f32; 2]) -> [f32; 2] {
    [m[0][0] * x + m[0][1] * y, m[1][0] * x + m[1][1] * y]
}

/// Maps a point `from` of the photo to a point `to` of the crop, and the rest linearly around it.
pub struct View {
    forward: Matrix,
    from: [f32; 2],
    to: [f32; 2],
    gain: [f32; 3],
    lift: f32,
    saturation: f32,
}

impl View {
    pub fn random(rng: &mut impl RngExt, augment: &Augment, base_scale: f32, from: [f32; 2], to: [f32; 2]) -> Self {
        let scale = base_scale * augment.scale.map_or(1.0, |[low, high]| rng.random_range(low.ln()..=high.ln()).exp());
        let [mirror, flip] =
            [augment.mirror, augment.flip].map(|allowed| if allowed && rng.random() { -1.0 } else { 1.0 });
        let turn = if rng.random() { augment.rotation_degrees.to_radians() } else { 0.0 };
        let mut spread = |width: f32| rng.random_range(-width..=width);
        let (sin, cos) = spread(turn).sin_cos();
        let stretch = spread(augment.stretch).exp();
        let (x, y) = (mirror * scale * stretch, flip * scale / stretch);
        let brightness = spread(1.3 * augment.colour).exp();
        Self {
            forward: [[cos * x, -sin * y], [sin * x, cos * y]],
            from,
            to,
            // Colour is the label, so all but brightness barely moves.
            gain: [(); 3].map(|()| brightness * spread(0.07 * augment.colour).exp()),
            lift: spread(15.0 * augment.colour),
            saturation: spread(0.4 * augment.colour).exp(),
        }
    }

    /// Organs are round: the box of the turned inscribed ellipse stays tight, where the turned corners would not.
    pub fn map(&self, bbox: &BBox) -> BBox {
        let ([x, y], [width, height]) = (bbox.centre(), bbox.size());
        let [dx, dy] = times(&self.forward, [x - self.from[0], y - self.from[1]]);
        let size = self.forward.map(|[a, b]| (a * width).hypot(b * height));
        BBox::around([self.to[0] + dx, self.to[1] + dy], size)
    }

    /// Fills `tile` of `crop` with this view of `photo`.
    pub fn paint(&self, photo: &RgbImage, crop: &mut RgbImage, tile: &BBox) {
        let [[a, b], [c, d]] = self.forward;
        let backward = [[d, -b], [-c, a]].map(|row| row.map(|value| value / (a * d - b * c)));
        for y in tile.y0 as u32..tile.y1 as u32 {
            for x in tile.x0 as u32..tile.x1 as u32 {
                let [dx, dy] = times(&backward, [x as f32 + 0.5 - self.to[0], y as f32 + 0.5 - self.to[1]]);
                let colour = bilinear(photo, self.from[0] + dx - 0.5, self.from[1] + dy - 0.5);
                crop.put_pixel(x, y, Rgb(colour.map_or([PADDING; 3], |colour| self.relight(colour))));
            }
        }
    }

    fn relight(&self, colour: [f32; 3]) -> [u8; 3] {
        let grey = colour.iter().sum::<f32>() / 3.0;
        let channel = |c: usize| ((grey + (colour[c] - grey) * self.saturation) * self.gain[c] + self.lift + 0.5) as u8;
        [channel(0), channel(1), channel(2)]
    }
}

fn bilinear(photo: &RgbImage, x: f32, y: f32) -> Option<[f32; 3]> {
    let width = photo.width() as usize;
    if x < 0.0 || y < 0.0 || x >= (width - 1) as f32 || y >= (photo.height() - 1) as f32 {
        return None;
    }
    let (column, row) = (x as usize, y as usize);
    let (right, down) = (x - column as f32, y - row as f32);
    let pair = |row: usize| &photo.as_raw()[(row * width + column) * 3..][..6];
    let mix = |pair: &[u8], c: usize| f32::from(pair[c]) * (1.0 - right) + f32::from(pair[c + 3]) * right;
    let (upper, lower) = (pair(row), pair(row + 1));
    let channel = |c| mix(upper, c) * (1.0 - down) + mix(lower, c) * down;
    Some([channel(0), channel(1), channel(2)])
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::recipe::Recipe;

    #[test]
    fn a_mapped_box_fits_the_painted_object() {
        let inside = |x: u32, y: u32| ((x as f32 - 59.5) / 30.0).hypot((y as f32 - 39.5) / 15.0) < 1.0;
        let photo = RgbImage::from_fn(120, 90, |x, y| Rgb([if inside(x, y) { 255 } else { 0 }, 0, 0]));
        let augment = Recipe::load("organs").unwrap().augment;
        for seed in 0..30 {
            let view = View::random(&mut ChaCha8Rng::seed_from_u64(seed), &augment, 1.0, [50.0, 50.0], [100.0, 90.0]);
            let mut crop = RgbImage::new(200, 200);
            view.paint(&photo, &mut crop, &BBox::of_image((200, 200)));
            let red = crop.enumerate_pixels().filter(|(.., p)| p[0].saturating_sub(p[1]) > 100);
            let painted = red.fold([f32::MAX, f32::MAX, 0.0, 0.0], |[x0, y0, x1, y1], (x, y, _)| {
                [x0.min(x as f32), y0.min(y as f32), f32::max(x1, x as f32 + 1.0), f32::max(y1, y as f32 + 1.0)]
            });
            assert!(view.map(&[30.0, 25.0, 90.0, 55.0].into()).iou(&painted.into()) > 0.88, "seed {seed}");
        }
    }
}
