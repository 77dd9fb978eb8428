//! Backbones that only convolve and pool. Each function adds the layers that lead to one stride.

use super::conv;
use crate::network::{Activation, Graph, LayerId, Pool, Pooling};

fn halve(graph: &mut Graph, input: LayerId, pooling: Pooling) -> LayerId {
    graph.pool(input, Pool { pooling, kernel: 2, stride: 2, padding: [0, 0] })
}

/// VGG16 (Simonyan and Zisserman, 2015), up to conv5_3 as Faster R-CNN uses it.
pub fn vgg_16(graph: &mut Graph, input: LayerId, stride: u32, pooling: Pooling) -> LayerId {
    let run = |graph: &mut Graph, input, numbers: &[usize], outputs| {
        let input = if input == Graph::IMAGE { input } else { halve(graph, input, pooling) };
        numbers
            .iter()
            .fold(input, |x, number| graph.conv(x, conv(&format!("features.{number}"), "", outputs, 3).biased()))
    };
    if stride == 16 {
        return run(graph, input, &[24, 26, 28], 512);
    }
    let whole = run(graph, input, &[0, 2], 64);
    let half = run(graph, whole, &[5, 7], 128);
    graph.freeze();
    let quarter = run(graph, half, &[10, 12, 14], 256);
    run(graph, quarter, &[17, 19, 21], 512)
}

/// YOLOv3-tiny's (Redmon and Farhadi, 2018).
pub fn darknet_tiny(graph: &mut Graph, input: LayerId, stride: u32, pooling: Pooling) -> LayerId {
    let layer = |graph: &mut Graph, input, outputs: i64| {
        graph.conv(
            input,
            conv(&format!("conv{outputs}"), &format!("bn{outputs}"), outputs, 3).activation(Activation::Leaky),
        )
    };
    let smaller = |graph: &mut Graph, input, outputs| {
        let pooled = halve(graph, input, pooling);
        layer(graph, pooled, outputs)
    };
    match stride {
        8 => {
            let whole = layer(graph, input, 16);
            [32, 64, 128].into_iter().fold(whole, |x, outputs| smaller(graph, x, outputs))
        }
        16 => smaller(graph, input, 256),
        _ => {
            let coarse = smaller(graph, input, 512);
            let pooled = graph.pool(coarse, Pool { pooling, kernel: 2, stride: 1, padding: [0, 1] });
            layer(graph, pooled, 1024)
        }
    }
}
