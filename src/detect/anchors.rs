//! The grid of reference boxes that a network refines.

use serde::{Deserialize, Serialize};

use super::BBox;

/// The anchors of one feature map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnchorLevel {
    /// Input pixels between neighbouring cells.
    pub stride: u32,
    /// Width and height of each anchor of a cell, in input pixels.
    pub sizes: Vec<[f32; 2]>,
}

/// A reference box, centred on a cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Anchor {
    /// In input pixels.
    pub bbox: BBox,
    /// The side of its cell.
    pub stride: u32,
}

impl Anchor {
    /// The cell's side as a share of the anchor's width and of its height.
    pub fn cell_share(&self) -> [f32; 2] {
        self.bbox.size().map(|side| self.stride as f32 / side)
    }
}

/// Every anchor of an input, in the network's order: level, row, column, size.
pub fn grid(levels: &[AnchorLevel], (width, height): (u32, u32)) -> Vec<Anchor> {
    let mut anchors = Vec::new();
    for level in levels {
        let middle = |cell: u32| (cell as f32 + 0.5) * level.stride as f32;
        for row in 0..height / level.stride {
            for column in 0..width / level.stride {
                let centre = [middle(column), middle(row)];
                anchors.extend(
                    level.sizes.iter().map(|&size| Anchor { bbox: BBox::around(centre, size), stride: level.stride }),
                );
            }
        }
    }
    anchors
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anchors_sit_on_cell_centres_in_network_order() {
        let fine = AnchorLevel { stride: 8, sizes: vec![[4.0, 2.0], [8.0, 8.0]] };
        let coarse = AnchorLevel { stride: 16, sizes: vec![[20.0, 20.0]] };
        let anchors = grid(&[fine, coarse], (32, 16));
        assert_eq!(anchors.len(), 4 * 2 * 2 + 2);
        assert_eq!(anchors[0].bbox, [2.0, 3.0, 6.0, 5.0].into());
        assert_eq!(anchors[3].bbox, [8.0, 0.0, 16.0, 8.0].into());
        assert_eq!(anchors[17].bbox, [14.0, -2.0, 34.0, 18.0].into());
    }
}
