//! Faster R-CNN's RoIAlign and head as ONNX operators, so that one run gives the result.

use tch::Tensor;
use tomatobot::detect::onnx;

use super::builder::Builder;
use super::layers::LayerWriter;
use super::parameters::Storage;
use super::proposals;
use crate::network::RoiHead;

/// Takes the table of anchor values to the table that `faster_rcnn::decode` reads.
pub fn write(writer: &mut LayerWriter, head: &RoiHead, anchor_values: &str, maps: &[String]) -> String {
    let (is_fixed, element) = (matches!(writer.storage, Storage::Shared(..)), writer.storage.element());
    let (boxes, objectness) = proposals::write(&mut writer.onnx, anchor_values, head.proposals, is_fixed);
    let pooled = roi_align(writer, head, &boxes, maps);
    let hidden = writer.dense(&pooled, &head.hidden[0], Some(writer.network.graph.channels(head.map)));
    let hidden = writer.dense(&hidden, &head.hidden[1], None);
    let [logits, deltas] = [&head.classifier, &head.box_refiner].map(|dense| {
        let output = writer.dense(&hidden, dense, None);
        writer.onnx.convert(output, element, onnx::FLOAT)
    });
    let probabilities = writer.onnx.op("Softmax", &[&logits], &[]);
    writer.onnx.concat(&[&boxes, &deltas, &objectness, &probabilities], 1)
}

/// Gathers the four cells around each bin's centre. `RoiAlign` would need the whole map as planes of floats.
fn roi_align(writer: &mut LayerWriter, head: &RoiHead, boxes: &str, maps: &[String]) -> String {
    let (cells, channels) = (writer.cells(maps, head.map), writer.network.graph.channels(head.map));
    let graph = &mut writer.onnx;
    let [[columns, across, width], [rows, down, _]] = [0, 1].map(|axis| taps(graph, head, boxes, axis));
    let index = graph.op("Mul", &[&rows, &width], &[]);
    let index = graph.op("Add", &[&index, &columns], &[]);
    let index = graph.cast(&index, onnx::INT64);
    let index = graph.op_with_ints("Reshape", &index, &[-1, 4]);
    let shares = graph.op("Mul", &[&across, &down], &[]);
    let shares = graph.op_with_ints("Reshape", &shares, &[-1, 1, 4]);
    let shares = graph.convert(shares, onnx::FLOAT, writer.storage.element());
    let corners = graph.op("Gather", &[&cells, &index], &[]);
    let corners = writer.real(&corners, head.map);
    let pooled = writer.onnx.op("MatMul", &[&shares, &corners], &[]);
    writer.onnx.op_with_ints("Reshape", &pooled, &[-1, head.bins.pow(2) * channels])
}

/// Along x or y: the cell and the share of each corner of each bin of each box, and the length of the map.
fn taps(graph: &mut Builder, head: &RoiHead, boxes: &str, axis: usize) -> [String; 3] {
    let (count, scale) = (4 * head.bins.pow(2) as usize, (head.stride as f32).recip());
    let (mut blend, mut next) = (vec![0f32; 4 * count], vec![0f32; count]);
    for tap in 0..count {
        let bin = [tap / 4 % head.bins as usize, tap / 4 / head.bins as usize][axis];
        let along = (bin as f32 + 0.5) / head.bins as f32;
        (blend[axis * count + tap], blend[(axis + 2) * count + tap]) = ((1.0 - along) * scale, along * scale);
        next[tap] = (tap >> axis & 1) as f32;
    }
    let [blend, next] =
        [Tensor::from_slice(&blend).view([4, -1]), Tensor::from_slice(&next)].map(|all| graph.constant(&all));
    let length = graph.image_sides(&[2 - axis as i64]);
    let length = graph.op_with_scalar("Mul", &length, scale);
    let last = graph.op_with_scalar("Sub", &length, 1.0);

    let at = graph.op("MatMul", &[boxes, &blend], &[]);
    let at = graph.op_with_scalar("Sub", &at, 0.5);
    let at = graph.op("Relu", &[&at], &[]);
    let at = graph.op("Min", &[&at, &last], &[]);
    let cell = graph.op("Floor", &[&at], &[]);
    let cell = graph.op("Add", &[&cell, &next], &[]);
    let off = graph.op("Sub", &[&at, &cell], &[]);
    let (off, one) = (graph.op("Abs", &[&off], &[]), graph.scalar(1.0));
    [graph.op("Min", &[&cell, &last], &[]), graph.op("Sub", &[&one, &off], &[]), length]
}
