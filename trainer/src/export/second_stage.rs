//! Faster R-CNN's proposals, RoIAlign and head as ONNX operators, so that one run gives the result.

use tomatobot::detect::{Detector, MAX_LOG_SCALE, faster_rcnn};

use super::builder::Builder;
use super::layers::LayerWriter;
use super::proto::{self, Attribute};
use crate::network::{PROPOSAL_CANDIDATES, PROPOSAL_IOU, RoiHead};

/// Takes the table of anchor values to the table that `faster_rcnn::decode` reads.
pub fn write(writer: &mut LayerWriter, head: &RoiHead, anchor_values: &str, map: &str) -> String {
    let onnx = &mut writer.onnx;
    let (boxes, objectness) = proposals(onnx, anchor_values, head.proposals);
    let first_column = onnx.op("Shape", &[&boxes], &[Attribute::int("end", 1)]);
    let zero = onnx.ints(&[0]);
    let of_first_image = onnx.op("Expand", &[&zero, &first_column], &[]);
    let sampling = [
        Attribute::int("output_height", head.bins),
        Attribute::int("output_width", head.bins),
        Attribute::int("sampling_ratio", 1),
        Attribute::float("spatial_scale", (head.stride as f32).recip()),
        Attribute::text("coordinate_transformation_mode", "half_pixel"),
    ];
    let pooled = onnx.op("RoiAlign", &[map, &boxes, &of_first_image], &sampling);
    let flat = onnx.op("Flatten", &[&pooled], &[]);
    let hidden = head.hidden.iter().fold(flat, |x, dense| writer.dense(&x, dense));
    let [logits, deltas] = [&head.classifier, &head.box_refiner].map(|dense| writer.dense(&hidden, dense));
    let probabilities = writer.onnx.op("Softmax", &[&logits], &[]);
    writer.onnx.concat(&[&boxes, &deltas, &objectness, &probabilities], 1)
}

fn proposals(onnx: &mut Builder, values: &str, count: usize) -> (String, String) {
    onnx.graph.input.push(proto::Value::new(faster_rcnn::ANCHORS, proto::FLOAT, &["anchors", "4"]));
    // Column by column: ReduceMax is slow over rows this short.
    let logits = onnx.columns(values, 4, i64::MAX);
    let logits = onnx.op("Transpose", &[&logits], &[]);
    let logits = onnx.op("ReduceMax", &[&logits], &[Attribute::ints("axes", &[0]), Attribute::int("keepdims", 0)]);
    let anchor_count = onnx.op("Shape", &[&logits], &[]);
    let wanted = onnx.op_with_ints("Min", &anchor_count, &[PROPOSAL_CANDIDATES as i64]);
    let [logits, best] = onnx.op_with_outputs("TopK", &[&logits, &wanted], &[]);
    let scores = onnx.op("Sigmoid", &[&logits], &[]);
    let [values, anchors] = [values, faster_rcnn::ANCHORS].map(|table| onnx.op("Gather", &[table, &best], &[]));
    let boxes = moved(onnx, &anchors, &values);

    let (batched_boxes, batched_scores) =
        (onnx.op_with_ints("Reshape", &boxes, &[1, -1, 4]), onnx.op_with_ints("Reshape", &scores, &[1, 1, -1]));
    let (count, iou) = (onnx.ints(&[count as i64]), onnx.scalar(PROPOSAL_IOU));
    let kept = onnx.op("NonMaxSuppression", &[&batched_boxes, &batched_scores, &count, &iou], &[]);
    let kept = onnx.columns(&kept, 2, 3);
    (onnx.op("GatherND", &[&boxes, &kept], &[]), onnx.op("Gather", &[&scores, &kept], &[]))
}

/// `BBox::moved_by`, cut to the input. The parity check holds the two together.
fn moved(onnx: &mut Builder, anchors: &str, deltas: &str) -> String {
    let [low, high, shift, growth] =
        [(anchors, 0), (anchors, 2), (deltas, 0), (deltas, 2)].map(|(table, at)| onnx.columns(table, at, at + 2));
    let size = onnx.op("Sub", &[&high, &low], &[]);
    let shift = onnx.op_with_scalar("Add", &shift, 0.5);
    let shift = onnx.op("Mul", &[&shift, &size], &[]);
    let centre = onnx.op("Add", &[&low, &shift], &[]);
    let growth = onnx.op_with_scalar("Min", &growth, MAX_LOG_SCALE);
    let growth = onnx.op("Exp", &[&growth], &[]);
    let size = onnx.op("Mul", &[&growth, &size], &[]);
    let half = onnx.op_with_scalar("Mul", &size, 0.5);
    let [low, high] = ["Sub", "Add"].map(|op| onnx.op(op, &[&centre, &half], &[]));
    let corners = onnx.concat(&[&low, &high], 1);

    let input_size = onnx.op("Shape", &[Detector::IMAGE], &[]);
    let bounds = onnx.op_with_ints("Gather", &input_size, &[2, 1, 2, 1]);
    let bounds = onnx.cast(&bounds, proto::FLOAT);
    let corners = onnx.op("Relu", &[&corners], &[]);
    onnx.op("Min", &[&corners, &bounds], &[])
}
