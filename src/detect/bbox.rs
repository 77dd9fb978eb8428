//! Box geometry, and the coding of one box relative to another.

use serde::{Deserialize, Serialize};

/// The largest size change that a decoded delta may ask for, as a natural logarithm.
pub const MAX_LOG_SCALE: f32 = 4.0;

/// An upright box in continuous pixels: pixel `(0, 0)` covers `[0, 1) x [0, 1)`, so a width is `x1 - x0`.
///
/// In JSON it is `[x0, y0, x1, y1]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f32; 4]", into = "[f32; 4]")]
pub struct BBox {
    /// Left edge.
    pub x0: f32,
    /// Top edge.
    pub y0: f32,
    /// Right edge.
    pub x1: f32,
    /// Bottom edge.
    pub y1: f32,
}

impl From<[f32; 4]> for BBox {
    fn from([x0, y0, x1, y1]: [f32; 4]) -> Self {
        Self { x0, y0, x1, y1 }
    }
}

impl From<BBox> for [f32; 4] {
    fn from(b: BBox) -> Self {
        [b.x0, b.y0, b.x1, b.y1]
    }
}

impl BBox {
    /// The box of this size around this centre.
    pub fn around([x, y]: [f32; 2], [width, height]: [f32; 2]) -> Self {
        [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0].into()
    }

    /// The box that covers a whole image.
    pub fn of_image((width, height): (u32, u32)) -> Self {
        [0.0, 0.0, width as f32, height as f32].into()
    }

    /// Width and height.
    pub fn size(&self) -> [f32; 2] {
        [self.x1 - self.x0, self.y1 - self.y0]
    }

    /// The middle.
    pub fn centre(&self) -> [f32; 2] {
        [(self.x0 + self.x1) / 2.0, (self.y0 + self.y1) / 2.0]
    }

    /// The area; zero for an inverted box.
    pub fn area(&self) -> f32 {
        let [width, height] = self.size();
        width.max(0.0) * height.max(0.0)
    }

    /// The part inside `bounds`, which lies flat on their edge if they do not meet.
    pub fn clipped_to(&self, bounds: &Self) -> Self {
        let (x, y) = (|x: f32| x.max(bounds.x0).min(bounds.x1), |y: f32| y.max(bounds.y0).min(bounds.y1));
        Self { x0: x(self.x0), y0: y(self.y0), x1: x(self.x1), y1: y(self.y1) }
    }

    /// The same box in an image resized by these factors.
    pub fn scaled(&self, [x, y]: [f32; 2]) -> Self {
        [self.x0 * x, self.y0 * y, self.x1 * x, self.y1 * y].into()
    }

    /// Intersection over union.
    pub fn iou(&self, other: &Self) -> f32 {
        let shared = self.clipped_to(other).area();
        if shared > 0.0 { shared / (self.area() + other.area() - shared) } else { 0.0 }
    }

    /// The Faster R-CNN deltas that turn this box into `target`: the shift of the centre in
    /// units of this box's size, then the logarithms of the size ratios.
    pub fn deltas_to(&self, target: &Self) -> [f32; 4] {
        let ([x, y], [w, h]) = (self.centre(), self.size());
        let ([tx, ty], [tw, th]) = (target.centre(), target.size());
        [(tx - x) / w, (ty - y) / h, (tw / w).ln(), (th / h).ln()]
    }

    /// The inverse of [`Self::deltas_to`].
    pub fn moved_by(&self, [dx, dy, dw, dh]: [f32; 4]) -> Self {
        let ([x, y], [w, h]) = (self.centre(), self.size());
        let grow = |delta: f32| delta.min(MAX_LOG_SCALE).exp();
        Self::around([x + dx * w, y + dy * h], [w * grow(dw), h * grow(dh)])
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{any_box, seeded};

    #[test]
    fn iou_and_deltas_match_values_worked_by_hand() {
        let (a, b) = (BBox::from([0.0, 0.0, 10.0, 20.0]), BBox::from([5.0, 10.0, 25.0, 20.0]));
        assert_abs_diff_eq!(a.iou(&b), 50.0 / 350.0);
        assert_eq!(a.deltas_to(&b), [1.0, 0.25, 2f32.ln(), 0.5f32.ln()]);
        assert_eq!(a.iou(&[20.0, 30.0, 25.0, 35.0].into()), 0.0);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn decoding_undoes_encoding(a in any_box(), b in any_box()) {
            prop_assert!(a.moved_by(a.deltas_to(&b)).iou(&b) > 0.999);
        }

        #[test]
        fn iou_is_a_symmetric_fraction(a in any_box(), b in any_box()) {
            prop_assert_eq!(a.iou(&b), b.iou(&a));
            prop_assert!((0.0..=1.0).contains(&a.iou(&b)));
        }
    }
}
