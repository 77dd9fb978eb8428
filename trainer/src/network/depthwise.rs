//! Depthwise convolution, rearranged so that oneDNN can differentiate it quickly.
//!
//! Its depthwise gradient kernels cover stride 1 and at most three columns. Anything else falls
//! to general kernels, which take half of a training step.

use tch::Tensor;

/// Convolves `input` (`[images, channels, rows, columns]`) with "same" padding.
pub fn depthwise(input: &Tensor, kernel: &Tensor, stride: i64) -> Tensor {
    // Reshaping and slicing in channels-last order keeps that order in the gradients too.
    let cells = input.permute([0, 2, 3, 1]);
    let output = match (kernel.size()[3], stride) {
        (3 | 5, 2) => by_phases(&cells, kernel),
        (5, 1) => by_columns(&cells, kernel),
        (size, _) => convolve(&cells, kernel, stride, [size / 2; 2]),
    };
    output.permute([0, 3, 1, 2])
}

fn convolve(cells: &Tensor, kernel: &Tensor, stride: i64, padding: [i64; 2]) -> Tensor {
    let groups = kernel.size()[0];
    cells
        .permute([0, 3, 1, 2])
        .conv2d::<Tensor>(kernel, None, [stride; 2], padding, [1, 1], groups)
        .permute([0, 2, 3, 1])
}

/// Stride 2 is the sum of four 3x3 convolutions, one for each corner of the input's 2x2 blocks.
fn by_phases(cells: &Tensor, kernel: &Tensor) -> Tensor {
    let size = cells.size();
    let (images, rows, columns, channels) = (size[0], size[1] / 2, size[2] / 2, size[3]);
    let phases = cells.reshape([images, rows, 2, columns, 2, channels]).transpose(2, 3).flatten(3, 5);
    let before = 2 - kernel.size()[3] / 2;
    let six_wide = kernel.constant_pad_nd([before, before + 1, before, before + 1]);
    let kernels = six_wide.view([channels, 3, 2, 3, 2]).permute([2, 4, 0, 1, 3]).reshape([-1, 1, 3, 3]);
    let parts = convolve(&phases, &kernels, 1, [1, 1]).chunk(4, 3);
    &parts[0] + &parts[1] + &parts[2] + &parts[3]
}

/// A 5x5 kernel is its three left columns plus, two cells on, its two right ones.
fn by_columns(cells: &Tensor, kernel: &Tensor) -> Tensor {
    let padded = cells.constant_pad_nd([0, 0, 2, 2]);
    let part = |first: i64, count: i64| {
        convolve(&padded, &kernel.narrow(3, first, count).contiguous(), 1, [2, 0]).narrow(2, first, cells.size()[2])
    };
    part(0, 3) + part(3, 2)
}

#[cfg(test)]
mod tests {
    use tch::{Device, Kind};

    use super::*;

    #[test]
    fn every_arrangement_equals_the_plain_convolution() {
        let wavy = |size: [i64; 4]| {
            Tensor::arange(size.iter().product::<i64>(), (Kind::Float, Device::Cpu)).square().sin().view(size)
        };
        let input = wavy([2, 4, 6, 8]);
        for (size, stride) in [(3, 1), (3, 2), (5, 1), (5, 2)] {
            let kernel = wavy([4, 1, size, size]);
            let plain = input.conv2d::<Tensor>(&kernel, None, [stride; 2], [size / 2; 2], [1, 1], 4);
            assert!(depthwise(&input, &kernel, stride).allclose(&plain, 1e-4, 1e-4, false), "{size} by {stride}");
        }
    }
}
