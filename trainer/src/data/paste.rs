//! Copy-paste: one round object of a crop, mirrored, in front of the edge of another, as in a truss.

use rand::RngExt;
use rand::seq::IndexedRandom;
use tomatobot::detect::BBox;

use super::sampler::{Sample, Truth};

/// Boxes hold only what is visible, so a copy may hide little enough of one that it still fits.
const MAX_HIDDEN: f32 = 0.2;
/// A longer box is that of a half-hidden object, which an ellipse does not cut out.
const MAX_ASPECT: f32 = 1.25;
/// The share of the radius over which the copy fades in.
const FEATHER: f32 = 0.08;
const ATTEMPTS: usize = 6;

pub fn paste(sample: &mut Sample, rng: &mut impl RngExt) {
    let Some((original, copy)) = (0..ATTEMPTS).find_map(|_| choose(sample, rng)) else { return };
    let ([width, height], from, to) = (copy.bbox.size(), original.centre(), copy.bbox.centre());
    let before = sample.image.clone();
    for y in copy.bbox.y0 as u32..copy.bbox.y1 as u32 {
        for x in copy.bbox.x0 as u32..copy.bbox.x1 as u32 {
            let (dx, dy) = (x as f32 + 0.5 - to[0], y as f32 + 0.5 - to[1]);
            let cover = ((1.0 - (2.0 * dx / width).hypot(2.0 * dy / height)) / FEATHER).clamp(0.0, 1.0);
            let Some(source) = before.get_pixel_checked((from[0] - dx) as u32, (from[1] + dy) as u32) else { continue };
            for (value, new) in sample.image[(x, y)].0.iter_mut().zip(source.0) {
                *value = (f32::from(*value) * (1.0 - cover) + f32::from(new) * cover) as u8;
            }
        }
    }
    sample.objects.push(copy);
}

fn choose(sample: &Sample, rng: &mut impl RngExt) -> Option<(BBox, Truth)> {
    let (original, neighbour) = (sample.objects.choose(rng)?, sample.objects.choose(rng)?.bbox);
    let (size, (sin, cos)) = (original.bbox.size(), rng.random_range(0.0..std::f32::consts::TAU).sin_cos());
    let reach = rng.random_range(0.35..0.6);
    let centre = [0, 1].map(|i| neighbour.centre()[i] + [cos, sin][i] * reach * (size[i] + neighbour.size()[i]));
    let bbox = BBox::around(centre, size);
    let hides = |other: &Truth| other.bbox.clipped_to(&bbox).area() > MAX_HIDDEN * other.bbox.area();
    let fits = bbox.clipped_to(&BBox::of_image(sample.image.dimensions())) == bbox;
    let is_round = size[0].max(size[1]) < MAX_ASPECT * size[0].min(size[1]);
    (fits && is_round && !sample.objects.iter().any(hides)).then(|| (original.bbox, Truth { bbox, ..original.clone() }))
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn a_copy_is_painted_in_its_box_and_nowhere_else() {
        let original = BBox::from([50.0, 50.0, 70.0, 70.0]);
        let holds = |bbox: &BBox, x: u32, y: u32| BBox::around([x as f32, y as f32], [2.0; 2]).iou(bbox) > 0.0;
        let image = RgbImage::from_fn(120, 120, |x, y| Rgb([u8::from(holds(&original, x, y)) * 200, 0, 0]));
        let objects = vec![Truth { bbox: original, classes: vec![true], opinion: Vec::new() }];
        let mut sample = Sample { image, objects, ignored: Vec::new(), boxed: vec![true] };
        paste(&mut sample, &mut ChaCha8Rng::seed_from_u64(1));
        let copy = sample.objects[1].bbox;
        assert_eq!(sample.image[(copy.centre()[0] as u32, copy.centre()[1] as u32)], Rgb([200, 0, 0]));
        let mut painted = sample.image.enumerate_pixels().filter(|(.., pixel)| pixel[0] > 0);
        assert!(painted.all(|(x, y, _)| holds(&original, x, y) || holds(&copy, x, y)));
    }
}
