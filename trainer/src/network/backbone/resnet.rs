//! ResNet-50 (He et al., 2016), with the stride on each stage's first 3x3 convolution.

use super::conv;
use crate::network::{Activation, Conv, Graph, LayerId, Learning, Pool, Pooling};

/// Adds the layers that lead to one stride.
pub fn resnet_50(graph: &mut Graph, input: LayerId, stride: u32, pooling: Pooling) -> LayerId {
    match stride {
        8 => {
            let stem = graph.conv(input, conv("conv1", "bn1", 64, 7).stride(2));
            let pooled = graph.pool(stem, Pool { pooling, kernel: 3, stride: 2, padding: [1, 1] });
            let quarter = stage(graph, pooled, 1, 3);
            graph.freeze();
            stage(graph, quarter, 2, 4)
        }
        16 => stage(graph, input, 3, 6),
        _ => stage(graph, input, 4, 3),
    }
}

fn stage(graph: &mut Graph, input: LayerId, number: u32, blocks: usize) -> LayerId {
    let narrow = 32 << number;
    (0..blocks).fold(input, |input, index| {
        // Detection batches are too small to measure this many channels, and DETR tuned its trunk with fixed statistics.
        let part = |name, norm, outputs, kernel| Conv {
            learning: Learning::FixedNorm,
            ..conv(&format!("layer{number}.{index}.{name}"), &format!("layer{number}.{index}.{norm}"), outputs, kernel)
        };
        let stride = if index == 0 && number > 1 { 2 } else { 1 };
        let convs = [
            part("conv1", "bn1", narrow, 1),
            part("conv2", "bn2", narrow, 3).stride(stride),
            part("conv3", "bn3", 4 * narrow, 1).linear(),
        ];
        let residual = convs.into_iter().fold(input, |x, conv| graph.conv(x, conv));
        let shortcut = match index {
            0 => graph.conv(input, part("downsample.0", "downsample.1", 4 * narrow, 1).stride(stride).linear()),
            _ => input,
        };
        graph.add(shortcut, residual, Activation::Relu)
    })
}
