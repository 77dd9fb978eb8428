//! Appends nodes and constants to an ONNX graph, and names the values between them.

use tch::{Kind, Tensor};
use tomatobot::detect::Detector;
use tomatobot::detect::onnx::{self, Attribute};

/// ONNX's element types beside libtorch's.
pub const KINDS: [(i32, Kind); 5] = [
    (onnx::FLOAT, Kind::Float),
    (onnx::UINT8, Kind::Uint8),
    (onnx::INT8, Kind::Int8),
    (onnx::INT32, Kind::Int),
    (onnx::INT64, Kind::Int64),
];

#[derive(Default)]
pub struct Builder {
    pub graph: onnx::Graph,
}

impl Builder {
    pub fn op(&mut self, op: &str, inputs: &[&str], attributes: &[Attribute]) -> String {
        let [output] = self.op_with_outputs(op, inputs, attributes);
        output
    }

    pub fn op_with_outputs<const N: usize>(
        &mut self,
        op: &str,
        inputs: &[&str],
        attributes: &[Attribute],
    ) -> [String; N] {
        let outputs = std::array::from_fn(|index| format!("v{}_{index}", self.graph.node.len()));
        let input = inputs.iter().map(|&name| name.into()).collect();
        self.graph.node.push(onnx::Node {
            input,
            output: outputs.to_vec(),
            op_type: op.into(),
            attribute: attributes.into(),
        });
        outputs
    }

    /// Makes `value` the graph's output.
    pub fn output(&mut self, value: &str, name: &str, dimensions: &[&str]) {
        self.graph.node.push(onnx::Node {
            input: vec![value.into()],
            output: vec![name.into()],
            op_type: "Identity".into(),
            attribute: Vec::new(),
        });
        self.graph.output.push(onnx::Value::new(name, onnx::FLOAT, dimensions));
    }

    pub fn named(&mut self, name: &str, tensor: &Tensor) -> String {
        let (data_type, _) =
            KINDS.into_iter().find(|(_, kind)| *kind == tensor.kind()).expect("only listed kinds are exported");
        let mut raw_data = vec![0; tensor.numel() * tensor.kind().elt_size_in_bytes()];
        tensor.contiguous().copy_data_u8(&mut raw_data, tensor.numel());
        self.graph.initializer.push(onnx::Tensor { dims: tensor.size(), data_type, name: name.into(), raw_data });
        name.into()
    }

    pub fn constant(&mut self, tensor: &Tensor) -> String {
        self.named(&format!("c{}", self.graph.initializer.len()), tensor)
    }

    pub fn ints(&mut self, values: &[i64]) -> String {
        self.constant(&Tensor::from_slice(values))
    }

    pub fn scalar(&mut self, value: f32) -> String {
        self.constant(&Tensor::from(value))
    }

    /// An operator whose second input is a list of integers.
    pub fn op_with_ints(&mut self, op: &str, input: &str, values: &[i64]) -> String {
        let values = self.ints(values);
        self.op(op, &[input, &values], &[])
    }

    pub fn op_with_scalar(&mut self, op: &str, input: &str, value: f32) -> String {
        let value = self.scalar(value);
        self.op(op, &[input, &value], &[])
    }

    pub fn columns(&mut self, table: &str, from: i64, to: i64) -> String {
        let [from, to, axis] = [from, to, 1].map(|value| self.ints(&[value]));
        self.op("Slice", &[table, &from, &to, &axis], &[])
    }

    pub fn concat(&mut self, parts: &[&str], axis: i64) -> String {
        self.op("Concat", parts, &[Attribute::int("axis", axis)])
    }

    pub fn cast(&mut self, input: &str, to: i32) -> String {
        self.op("Cast", &[input], &[Attribute::int("to", to.into())])
    }

    /// A cast, if the two types differ.
    pub fn convert(&mut self, input: String, from: i32, to: i32) -> String {
        if from == to { input } else { self.cast(&input, to) }
    }

    /// These dimensions of the image, as floats.
    pub fn image_sides(&mut self, dimensions: &[i64]) -> String {
        let shape = self.op("Shape", &[Detector::IMAGE], &[]);
        let sides = self.op_with_ints("Gather", &shape, dimensions);
        self.cast(&sides, onnx::FLOAT)
    }
}
