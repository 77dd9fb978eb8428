//! Backbones of inverted residual blocks. Each function adds the layers that lead to one stride.

use super::conv;
use crate::network::{Activation, Conv, Graph, LayerId, Pooling};

/// Runs the convolutions in turn, and adds the input where the shape has not changed.
fn block(graph: &mut Graph, input: LayerId, convs: Vec<Conv>) -> LayerId {
    let keeps_size = convs.iter().all(|conv| conv.stride == 1);
    let output = convs.into_iter().fold(input, |x, conv| graph.conv(x, conv));
    if keeps_size && graph.channels(input) == graph.channels(output) {
        graph.add(input, output, Activation::None)
    } else {
        output
    }
}

/// MobileNetV4-small (Qin et al., 2024).
pub fn mobilenet_v4_small(graph: &mut Graph, input: LayerId, stride: u32, _: Pooling) -> LayerId {
    // A block is the kernel before the expansion, the expanded channels, and the kernel after it. 0 is none.
    let (stage, outputs, blocks) = match stride {
        8 => return mobilenet_v4_stem(graph, input),
        16 => (2, 96, [(5, 192, 5), (0, 192, 3), (0, 192, 3), (0, 192, 3), (0, 192, 3), (3, 384, 0)]),
        _ => (3, 128, [(3, 576, 3), (5, 512, 5), (0, 512, 5), (0, 384, 5), (0, 512, 3), (0, 512, 3)]),
    };
    blocks.into_iter().enumerate().fold(input, |input, (index, (before, expanded, after))| {
        let part = |part, outputs, kernel| {
            let name = format!("blocks.{stage}.{index}.{part}");
            (kernel > 0).then(|| conv(&format!("{name}.conv"), &format!("{name}.bn"), outputs, kernel))
        };
        let convs = [
            part("dw_start", graph.channels(input), before).map(|conv| conv.depthwise().linear()),
            part("pw_exp", expanded, 1),
            part("dw_mid", expanded, after).map(|conv| conv.depthwise().stride(if index == 0 { 2 } else { 1 })),
            part("pw_proj", outputs, 1).map(Conv::linear),
        ];
        block(graph, input, convs.into_iter().flatten().collect())
    })
}

fn mobilenet_v4_stem(graph: &mut Graph, input: LayerId) -> LayerId {
    let plain = |graph: &mut Graph, input, stage: usize, [wide, outputs]: [i64; 2]| {
        let part = |index, outputs, kernel| {
            conv(&format!("blocks.{stage}.{index}.conv"), &format!("blocks.{stage}.{index}.bn1"), outputs, kernel)
        };
        block(graph, input, vec![part(0, wide, 3).stride(2), part(1, outputs, 1)])
    };
    let half = graph.conv(input, conv("conv_stem", "bn1", 32, 3).stride(2));
    let quarter = plain(graph, half, 0, [32, 32]);
    graph.freeze();
    plain(graph, quarter, 1, [96, 64])
}

/// A run of blocks that expand, filter and project.
struct Stage {
    number: usize,
    blocks: usize,
    outputs: i64,
    stride: i64,
}

fn stages(
    graph: &mut Graph,
    input: LayerId,
    stages: &[(usize, usize, i64, i64)],
    expansion: i64,
    activation: Activation,
) -> LayerId {
    let mut x = input;
    for stage in stages.iter().map(|&(number, blocks, outputs, stride)| Stage { number, blocks, outputs, stride }) {
        for index in 0..stage.blocks {
            let name = |part| format!("blocks.{}.{index}.{part}", stage.number);
            let (wide, stride) = (graph.channels(x) * expansion, if index == 0 { stage.stride } else { 1 });
            let convs = vec![
                conv(&name("conv_pw"), &name("bn1"), wide, 1).activation(activation),
                conv(&name("conv_dw"), &name("bn2"), wide, 3).depthwise().stride(stride).activation(activation),
                conv(&name("conv_pwl"), &name("bn3"), stage.outputs, 1).linear(),
            ];
            x = block(graph, x, convs);
        }
    }
    x
}

/// MobileNetV2 (Sandler et al., 2018).
pub fn mobilenet_v2(graph: &mut Graph, input: LayerId, stride: u32, _: Pooling) -> LayerId {
    let activation = Activation::Relu6;
    match stride {
        8 => {
            let stem = vec![
                conv("conv_stem", "bn1", 32, 3).stride(2).activation(activation),
                conv("blocks.0.0.conv_dw", "blocks.0.0.bn1", 32, 3).depthwise().activation(activation),
                conv("blocks.0.0.conv_pw", "blocks.0.0.bn2", 16, 1).linear(),
            ];
            let half = block(graph, input, stem);
            let quarter = stages(graph, half, &[(1, 2, 24, 2)], 6, activation);
            graph.freeze();
            stages(graph, quarter, &[(2, 3, 32, 2)], 6, activation)
        }
        16 => stages(graph, input, &[(3, 4, 64, 2), (4, 3, 96, 1)], 6, activation),
        _ => stages(graph, input, &[(5, 3, 160, 2), (6, 1, 320, 1)], 6, activation),
    }
}

/// YOLOv3-tiny-IRB (Wang, Liu and Liu, 2021): twelve blocks that double their channels inside, and
/// strides instead of pooling. The paper's text gives no widths, so these are YOLOv3-tiny's.
pub fn twelve_blocks(graph: &mut Graph, input: LayerId, stride: u32, _: Pooling) -> LayerId {
    let (input, layout): (_, &[_]) = match stride {
        8 => (graph.conv(input, conv("conv_stem", "bn1", 16, 3).stride(2)), &[(0, 2, 32, 2), (1, 3, 128, 2)]),
        16 => (input, &[(2, 4, 256, 2)]),
        _ => (input, &[(3, 3, 512, 2)]),
    };
    stages(graph, input, layout, 2, Activation::Relu)
}
