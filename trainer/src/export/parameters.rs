//! How a layer's weights and bias are stored, and how a graph reads them.

use tch::{Kind, Tensor};
use tomatobot::detect::onnx::{self, Attribute};

use super::builder::Builder;
use super::quantise::{Typical, along_rows, weight_bytes};

/// Without VNNI, x86 adds two products of bytes in 16 bits. With weights up to this, that cannot overflow.
const PAIRED_LIMIT: f64 = 64.0;
const BYTE_LIMIT: f64 = 127.0;

/// How numbers are stored.
#[derive(Clone, Copy)]
pub enum Storage<'a> {
    Float,
    ByteWeights,
    /// With each layer's output.
    Bytes(&'a [Typical]),
    /// For a GPU: as this other graph stores them, and converted to this element type.
    Shared(&'a onnx::Graph, i32),
}

impl Storage<'_> {
    /// The type of the values between layers.
    pub fn element(self) -> i32 {
        if let Self::Shared(_, element) = self { element } else { onnx::FLOAT }
    }
}

impl Builder {
    /// Bytes are widened by `Cast` and `Mul`, which the runtime folds once, at load.
    pub fn float_parameters(
        &mut self,
        storage: Storage,
        layer: &str,
        values: [&Tensor; 2],
        may_shrink: bool,
    ) -> [String; 2] {
        let parts = [("weight", values[0], may_shrink), ("bias", values[1], false)];
        parts.map(|(part, values, may_shrink)| {
            let name = format!("{layer}.{part}");
            let is_integer = match storage {
                Storage::Shared(stored, _) => {
                    stored.initializer.iter().any(|tensor| tensor.name == name && tensor.data_type != onnx::FLOAT)
                }
                Storage::ByteWeights | Storage::Bytes(_) if may_shrink => {
                    let (bytes, steps) = weight_bytes(values, BYTE_LIMIT, &Tensor::from(0f32));
                    self.named(&name, &bytes);
                    self.named(&format!("{name}.step"), &steps);
                    true
                }
                _ => {
                    self.named(&name, values);
                    false
                }
            };
            let wide = if is_integer {
                let shape = along_rows(&Tensor::zeros([values.size()[0]], tch::kind::FLOAT_CPU), values).size();
                let (wide, steps) =
                    (self.cast(&name, onnx::FLOAT), self.op_with_ints("Reshape", &format!("{name}.step"), &shape));
                self.op("Mul", &[&wide, &steps], &[])
            } else {
                name
            };
            self.convert(wide, onnx::FLOAT, storage.element())
        })
    }

    pub fn integer_parameters(&mut self, layer: &str, [kernel, bias]: [&Tensor; 2], input: &Typical) -> [String; 2] {
        let is_depthwise = kernel.size()[1] == 1;
        // A channel with almost no weights still needs its bias to fit 32 bits.
        let smallest_steps = bias.abs() / (f64::from(input.scale.step) * 1e9);
        let (bytes, steps) =
            weight_bytes(kernel, if is_depthwise { BYTE_LIMIT } else { PAIRED_LIMIT }, &smallest_steps);
        // Inputs are mostly positive, so rounding the weights shifts an output. The bias takes that back.
        let errors = (&bytes * along_rows(&steps, kernel) - kernel).sum_dim_intlist(&[2, 3][..], false, Kind::Float);
        let bias = bias - if is_depthwise { errors.view([-1]) * &input.means } else { errors.mv(&input.means) };
        let bias_steps = &steps * f64::from(input.scale.step);
        let parts = [("weight", bytes, steps), ("bias", (bias / &bias_steps).round().to_kind(Kind::Int), bias_steps)];
        parts.map(|(part, integers, steps)| {
            let zeros = self.constant(&steps.zeros_like().to_kind(integers.kind()));
            let name = self.named(&format!("{layer}.{part}"), &integers);
            let steps = self.named(&format!("{name}.step"), &steps);
            self.op("DequantizeLinear", &[&name, &steps, &zeros], &[Attribute::int("axis", 0)])
        })
    }
}
