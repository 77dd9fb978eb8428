//! RoIAlign with one sample a bin, as ONNX defines it with `half_pixel` coordinates.

use tch::{Kind, Tensor};
use tomatobot::detect::BBox;

/// Pools `map` (`[images, channels, rows, columns]`) under each box of each image, to `[boxes, channels * bins * bins]`.
///
/// Each bin is a weighted sum of four cells, which `embedding_bag` computes and
/// differentiates several times faster than `grid_sampler`.
pub fn roi_align(map: &Tensor, stride: u32, boxes: &[Vec<BBox>], bins: i64) -> Tensor {
    let size = map.size();
    let (channels, rows, columns) = (size[1], size[2], size[3]);
    let taps = |start: f32, end: f32, bin: i64, cells: i64| {
        let at = (start + (end - start) * (bin as f32 + 0.5) / bins as f32) / stride as f32 - 0.5;
        let at = at.clamp(0.0, (cells - 1) as f32);
        [(at as i64, 1.0 - at.fract()), ((at as i64 + 1).min(cells - 1), at.fract())]
    };
    let (mut cells, mut shares) = (Vec::new(), Vec::new());
    for (image, bbox) in (0..).zip(boxes).flat_map(|(image, boxes)| boxes.iter().map(move |bbox| (image, bbox))) {
        for bin in 0..bins * bins {
            for (row, row_share) in taps(bbox.y0, bbox.y1, bin / bins, rows) {
                for (column, column_share) in taps(bbox.x0, bbox.x1, bin % bins, columns) {
                    cells.push((image * rows + row) * columns + column);
                    shares.push(row_share * column_share);
                }
            }
        }
    }
    let table = map.permute([0, 2, 3, 1]).reshape([-1, channels]).to_kind(Kind::Float);
    let bags = Tensor::arange_start_step(0, cells.len() as i64, 4, (Kind::Int64, map.device()));
    let (cells, shares, sum) =
        (Tensor::from_slice(&cells).to_device(map.device()), Tensor::from_slice(&shares).to_device(map.device()), 0);
    let pooled = Tensor::embedding_bag(&table, &cells, &bags, false, sum, false, Some(shares), false).0;
    pooled.view([-1, bins * bins, channels]).transpose(1, 2).flatten(1, 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linear_map_gives_its_values_at_the_bin_centres() {
        // Cell (row, column) holds 4 * row + column, and its centre is at 8 * (index + 0.5) pixels.
        let map = Tensor::arange(16, (Kind::Float, tch::Device::Cpu)).view([1, 1, 4, 4]);
        let pooled = roi_align(&map, 8, &[vec![[4.0, 8.0, 28.0, 24.0].into()]], 2);
        assert_eq!(Vec::<f32>::try_from(pooled.view([-1])).unwrap(), [4.75, 6.25, 8.75, 10.25]);
    }
}
