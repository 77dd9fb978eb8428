//! The disease paper's foreground-region samples: inside a box, whatever is not the object turns black.

use image::{GrayImage, Luma, Rgb, RgbImage};

use super::Label;

/// The paper keeps 5 to 10 pixels around the contour, so that the edge itself is still seen.
const MARGIN: u32 = 5;

/// Changes only the boxes of labels that have an outline, and never another labelled object.
pub fn keep_foreground(image: &mut RgbImage, labels: &[Label]) {
    if labels.iter().all(|label| label.outline.is_empty()) {
        return;
    }
    let (width, height) = image.dimensions();
    let mut kept = GrayImage::new(width, height);
    let rows = |label: &Label| label.bbox.y0 as u32..(label.bbox.y1.ceil() as u32).min(height);
    for label in labels {
        for y in rows(label) {
            let mut spans: Vec<_> =
                label.outline.iter().flat_map(|polygon| spans_inside(polygon, y as f32 + 0.5)).collect();
            spans.extend(label.outline.is_empty().then_some([label.bbox.x0, label.bbox.x1]));
            for [from, to] in spans {
                for row in y.saturating_sub(MARGIN)..(y + MARGIN + 1).min(height) {
                    ((from as u32).saturating_sub(MARGIN)..(to as u32).saturating_add(MARGIN).min(width))
                        .for_each(|x| kept[(x, row)] = Luma([1]));
                }
            }
        }
    }
    for label in labels {
        for y in rows(label) {
            (label.bbox.x0 as u32..(label.bbox.x1 as u32).min(width))
                .filter(|&x| kept[(x, y)][0] == 0)
                .for_each(|x| image[(x, y)] = Rgb([0; 3]));
        }
    }
}

fn spans_inside(polygon: &[[f32; 2]], y: f32) -> Vec<[f32; 2]> {
    let edges = polygon.iter().zip(polygon.iter().cycle().skip(1)).filter(|(a, b)| (a[1] <= y) != (b[1] <= y));
    let mut crossings: Vec<_> = edges.map(|(a, b)| a[0] + (y - a[1]) / (b[1] - a[1]) * (b[0] - a[0])).collect();
    crossings.sort_by(f32::total_cmp);
    crossings.as_chunks().0.to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_background_inside_an_outlined_box_turns_black() {
        let mut image = RgbImage::from_pixel(120, 120, Rgb([9; 3]));
        let leaf = Label::outlined("leaf", vec![[0.0, 0.0], [100.0, 0.0], [0.0, 100.0]]);
        keep_foreground(&mut image, &[leaf, Label::boxed("fruit", [90.0, 40.0, 100.0, 50.0].into())]);
        let (inside, margin, background, neighbour, outside) = ((20, 20), (53, 53), (80, 80), (95, 45), (110, 110));
        assert_eq!([inside, margin, background, neighbour, outside].map(|at| image[at][0]), [9, 9, 0, 9, 9]);
    }
}
