//! Faster R-CNN's choice of proposals as ONNX operators.

use tomatobot::detect::onnx::{self, Attribute};
use tomatobot::detect::{MAX_LOG_SCALE, faster_rcnn};

use super::builder::Builder;
use crate::network::{PROPOSAL_CANDIDATES, PROPOSAL_IOU};

/// Each round settles one more link in a chain of boxes that suppress each other.
const SUPPRESSION_ROUNDS: usize = 8;

/// The best boxes, and their objectness as a column. If `is_fixed` there are always `count`, and any spare ones score 0.
pub fn write(graph: &mut Builder, values: &str, count: usize, is_fixed: bool) -> (String, String) {
    let (boxes, scores) = contenders(graph, values);
    let (kept, scores) = if is_fixed {
        let survives = survivors(graph, &boxes);
        let scores = graph.op("Mul", &[&scores, &survives], &[]);
        let count = at_most_all_anchors(graph, count);
        let [_, kept] = graph.op_with_outputs("TopK", &[&scores, &count], &[]);
        (kept, scores)
    } else {
        let batched = [(&boxes, [1, -1, 4]), (&scores, [1, 1, -1])]
            .map(|(all, shape)| graph.op_with_ints("Reshape", all, &shape));
        let (count, iou) = (graph.ints(&[count as i64]), graph.scalar(PROPOSAL_IOU));
        let kept = graph.op("NonMaxSuppression", &[&batched[0], &batched[1], &count, &iou], &[]);
        let kept = graph.columns(&kept, 2, 3);
        (graph.op_with_ints("Reshape", &kept, &[-1]), scores)
    };
    let [boxes, scores] = [boxes, scores].map(|all| graph.op("Gather", &[&all, &kept], &[]));
    (boxes, graph.op_with_ints("Reshape", &scores, &[-1, 1]))
}

fn at_most_all_anchors(graph: &mut Builder, count: usize) -> String {
    let anchors = graph.op("Shape", &[faster_rcnn::ANCHORS], &[Attribute::int("end", 1)]);
    graph.op_with_ints("Min", &anchors, &[count as i64])
}

fn contenders(graph: &mut Builder, values: &str) -> (String, String) {
    graph.graph.input.push(onnx::Value::new(faster_rcnn::ANCHORS, onnx::FLOAT, &[faster_rcnn::ANCHORS, "4"]));
    // Column by column: ReduceMax is slow over rows this short.
    let logits = graph.columns(values, 4, i64::MAX);
    let logits = graph.op("Transpose", &[&logits], &[]);
    let logits = graph.op("ReduceMax", &[&logits], &[Attribute::ints("axes", &[0]), Attribute::int("keepdims", 0)]);
    let wanted = at_most_all_anchors(graph, PROPOSAL_CANDIDATES);
    let [logits, best] = graph.op_with_outputs("TopK", &[&logits, &wanted], &[]);
    let [values, anchors] = [values, faster_rcnn::ANCHORS].map(|table| graph.op("Gather", &[table, &best], &[]));
    (moved(graph, &anchors, &values), graph.op("Sigmoid", &[&logits], &[]))
}

/// `BBox::moved_by`, cut to the input. The parity check holds the two together.
fn moved(graph: &mut Builder, anchors: &str, deltas: &str) -> String {
    let [low, high, shift, growth] =
        [(anchors, 0), (anchors, 2), (deltas, 0), (deltas, 2)].map(|(table, at)| graph.columns(table, at, at + 2));
    let size = graph.op("Sub", &[&high, &low], &[]);
    let shift = graph.op_with_scalar("Add", &shift, 0.5);
    let shift = graph.op("Mul", &[&shift, &size], &[]);
    let centre = graph.op("Add", &[&low, &shift], &[]);
    let growth = graph.op_with_scalar("Min", &growth, MAX_LOG_SCALE);
    let growth = graph.op("Exp", &[&growth], &[]);
    let size = graph.op("Mul", &[&growth, &size], &[]);
    let half = graph.op_with_scalar("Mul", &size, 0.5);
    let [low, high] = ["Sub", "Add"].map(|op| graph.op(op, &[&centre, &half], &[]));
    let (corners, bounds) = (graph.concat(&[&low, &high], 1), graph.image_sides(&[2, 1, 2, 1]));
    let corners = graph.op("Relu", &[&corners], &[]);
    graph.op("Min", &[&corners, &bounds], &[])
}

/// 1 for each box that NMS keeps and 0 for the rest, from a matrix of overlaps (Cluster-NMS; Zheng et al., 2021).
/// `NonMaxSuppression` would have the GPU wait for the host.
fn survivors(graph: &mut Builder, boxes: &str) -> String {
    let shared_length = |axis: i64| {
        let [low, high] = [axis, axis + 2].map(|at| graph.columns(boxes, at, at + 1));
        let [start, end] = [("Max", &low), ("Min", &high)].map(|(op, column)| with_itself(graph, op, column));
        let shared = graph.op("Sub", &[&end, &start], &[]);
        [graph.op("Relu", &[&shared], &[]), graph.op("Sub", &[&high, &low], &[])]
    };
    let [across, down] = [0, 1].map(shared_length);
    let [overlap, area] = [0, 1].map(|part| graph.op("Mul", &[&across[part], &down[part]], &[]));
    let both = with_itself(graph, "Add", &area);
    let limit = graph.op_with_scalar("Mul", &both, PROPOSAL_IOU / (1.0 + PROPOSAL_IOU));
    let collides = graph.op("Greater", &[&overlap, &limit], &[]);
    let (collides, diagonal) = (graph.cast(&collides, onnx::FLOAT), graph.constant(&tch::Tensor::from(1i64)));
    // The boxes are in order of score, so a row suppresses only the columns after it.
    let suppresses = graph.op("Trilu", &[&collides, &diagonal], &[]);
    let zeros = graph.op_with_scalar("Mul", &area, 0.0);
    let ones = graph.op_with_scalar("Add", &zeros, 1.0);
    let round = |survives: String, _| {
        let negated = [Attribute::float("alpha", -1.0), Attribute::int("transA", 1)];
        let left = graph.op("Gemm", &[&suppresses, &survives, &ones], &negated);
        graph.op("Relu", &[&left], &[])
    };
    let survives = (0..SUPPRESSION_ROUNDS).fold(ones.clone(), round);
    graph.op_with_ints("Reshape", &survives, &[-1])
}

/// The operator's result for every pair of a column's values.
fn with_itself(graph: &mut Builder, op: &str, column: &str) -> String {
    let row = graph.op_with_ints("Reshape", column, &[1, -1]);
    graph.op(op, &[column, &row], &[])
}
