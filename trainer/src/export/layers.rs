//! Writes a described network's layers as ONNX operators.

use tch::{Kind, Tensor};
use tomatobot::detect::{Detector, PADDING};

use super::builder::Builder;
use super::proto::{self, Attribute};
use super::quantise::{ByteScale, along_rows, weight_bytes};
use crate::network::{Activation, Conv, Dense, Graph, Layer, LayerId, Network, PIXEL_SPREAD, Pool, Pooling, Weights};

/// How numbers are stored.
#[derive(Clone, Copy)]
pub enum Storage<'a> {
    Float,
    ByteWeights,
    /// With the scale of each layer's output.
    Bytes(&'a [ByteScale]),
}

pub struct LayerWriter<'a> {
    pub onnx: Builder,
    pub network: &'a Network,
    pub weights: &'a Weights,
    pub storage: Storage<'a>,
}

impl LayerWriter<'_> {
    /// Writes the graph, and returns each layer's value. An anchor map's is a table with a row for each anchor.
    pub fn maps(&mut self) -> Vec<String> {
        let mut maps: Vec<String> = Vec::new();
        for (id, layer) in self.network.graph.layers().iter().enumerate() {
            let value = match layer {
                Layer::Image => self.image(),
                Layer::Conv(input, conv) if self.network.anchor_maps.contains(&id) => {
                    self.anchor_table(&maps[*input], conv)
                }
                Layer::Conv(input, conv) => match self.storage {
                    Storage::Bytes(scales) if *input == Graph::IMAGE && (conv.kernel, conv.stride) == (3, 2) => {
                        maps.push(self.first_conv_in_bytes(conv, scales[*input], scales[id]));
                        continue;
                    }
                    _ => self.conv(&maps[*input], *input, conv),
                },
                Layer::Add(a, b, activation) => {
                    let sum = self.onnx.op("Add", &[&maps[*a], &maps[*b]], &[]);
                    self.activate(sum, *activation)
                }
                Layer::Concat(a, b) => self.onnx.concat(&[&maps[*a], &maps[*b]], 1),
                Layer::Pool(input, pool) => self.pool(&maps[*input], pool),
                Layer::Upsample(input) => {
                    let factors = self.onnx.constant(&Tensor::from_slice(&[1f32, 1.0, 2.0, 2.0]));
                    let repeat = [
                        Attribute::text("coordinate_transformation_mode", "asymmetric"),
                        Attribute::text("nearest_mode", "floor"),
                    ];
                    self.onnx.op("Resize", &[&maps[*input], "", &factors], &repeat)
                }
            };
            let is_inner = !matches!(layer, Layer::Image) && !self.network.anchor_maps.contains(&id);
            maps.push(match self.storage {
                // ONNX Runtime fuses an operator between these pairs into its integer form.
                Storage::Bytes(scales) if is_inner => {
                    let bytes = self.rescale("QuantizeLinear", &value, scales[id]);
                    self.rescale("DequantizeLinear", &bytes, scales[id])
                }
                _ => value,
            });
        }
        maps
    }

    pub fn dense(&mut self, input: &str, dense: &Dense) -> String {
        let output = self.matrix_product(input, &dense.name, self.weights.dense(dense), dense.relu);
        if dense.relu { self.onnx.op("Relu", &[&output], &[]) } else { output }
    }

    fn image(&mut self) -> String {
        self.onnx.graph.input.push(proto::Value::new(Detector::IMAGE, proto::UINT8, &["1", "rows", "columns", "3"]));
        let planes = self.channels_first(Detector::IMAGE);
        self.rescale("DequantizeLinear", &planes, ByteScale { step: PIXEL_SPREAD.recip() as f32, zero: PADDING })
    }

    fn channels_first(&mut self, input: &str) -> String {
        self.onnx.op("Transpose", &[input], &[Attribute::ints("perm", &[0, 3, 1, 2])])
    }

    fn channels_last(&mut self, input: &str) -> String {
        self.onnx.op("Transpose", &[input], &[Attribute::ints("perm", &[0, 2, 3, 1])])
    }

    /// ONNX Runtime's quick integer kernel needs a multiple of four channels, and without it this one layer takes a
    /// quarter of the time. So four pixels of a row are read as one cell of twelve channels, and give two outputs.
    fn first_conv_in_bytes(&mut self, conv: &Conv, input: ByteScale, output: ByteScale) -> String {
        let (kernel, bias) = self.weights.folded(conv);
        // No operator reads these, but fine-tuning does.
        self.float_parameters(&conv.name, &kernel, &bias, false);
        let over_two_cells = |before: i64| {
            kernel.constant_pad_nd([before, 5 - before]).view([-1, 3, 3, 2, 4]).permute([0, 4, 1, 2, 3]).flatten(1, 2)
        };
        let paired = Tensor::cat(&[over_two_cells(3), over_two_cells(5)], 0);
        let [kernel, bias] =
            self.integer_parameters(&format!("{}.paired", conv.name), &paired, &bias.repeat([2]), input);

        let cells = self.onnx.op_with_ints("Reshape", Detector::IMAGE, &[0, 0, -1, 12]);
        let cells = self.channels_first(&cells);
        let cells = self.rescale("DequantizeLinear", &cells, input);
        let attributes = [
            Attribute::ints("kernel_shape", &[3, 2]),
            Attribute::ints("strides", &[2, 1]),
            Attribute::ints("pads", &[1, 1, 1, 0]),
        ];
        let pairs = self.onnx.op("Conv", &[&cells, &kernel, &bias], &attributes);
        let pairs = self.activate(pairs, conv.activation);
        let pairs = self.rescale("QuantizeLinear", &pairs, output);
        let pairs = self.channels_last(&pairs);
        let single = self.onnx.op_with_ints("Reshape", &pairs, &[0, 0, -1, conv.outputs]);
        let single = self.channels_first(&single);
        self.rescale("DequantizeLinear", &single, output)
    }

    fn rescale(&mut self, op: &str, input: &str, scale: ByteScale) -> String {
        let (step, zero) = (self.onnx.scalar(scale.step), self.onnx.constant(&Tensor::from(scale.zero)));
        self.onnx.op(op, &[input, &step, &zero], &[])
    }

    /// Predictions stay in floating point: a byte is too coarse for logits and box deltas together.
    fn anchor_table(&mut self, input: &str, conv: &Conv) -> String {
        let (kernel, bias) = self.weights.folded(conv);
        let cells = self.channels_last(input);
        let cells = self.onnx.op_with_ints("Reshape", &cells, &[-1, kernel.size()[1]]);
        let values = self.matrix_product(&cells, &conv.name, (kernel.flatten(1, 3), bias), false);
        self.onnx.op_with_ints("Reshape", &values, &[-1, self.network.anchor_values as i64])
    }

    fn matrix_product(
        &mut self,
        input: &str,
        layer: &str,
        (matrix, bias): (Tensor, Tensor),
        may_shrink: bool,
    ) -> String {
        let [matrix, bias] = self.float_parameters(layer, &matrix, &bias, may_shrink);
        self.onnx.op("Gemm", &[input, &matrix, &bias], &[Attribute::int("transB", 1)])
    }

    /// Byte weights are widened by `Cast` and `Mul`, which the runtime folds once, at load.
    fn float_parameters(&mut self, layer: &str, weights: &Tensor, bias: &Tensor, may_shrink: bool) -> [String; 2] {
        let (name, bias) = (format!("{layer}.weight"), self.onnx.named(&format!("{layer}.bias"), bias));
        if !may_shrink || matches!(self.storage, Storage::Float) {
            return [self.onnx.named(&name, weights), bias];
        }
        let (bytes, steps) = weight_bytes(weights, &Tensor::from(0f32));
        let (bytes, steps) =
            (self.onnx.named(&name, &bytes), self.onnx.named(&format!("{name}.step"), &along_rows(&steps, weights)));
        let wide = self.onnx.cast(&bytes, proto::FLOAT);
        [self.onnx.op("Mul", &[&wide, &steps], &[]), bias]
    }

    fn integer_parameters(&mut self, layer: &str, kernel: &Tensor, bias: &Tensor, input: ByteScale) -> [String; 2] {
        // A channel with almost no weights still needs its bias to fit 32 bits.
        let (bytes, steps) = weight_bytes(kernel, &(bias.abs() / (f64::from(input.step) * 1e9)));
        let bias_steps = &steps * f64::from(input.step);
        let parts = [("weight", bytes, steps), ("bias", (bias / &bias_steps).round().to_kind(Kind::Int), bias_steps)];
        parts.map(|(part, integers, steps)| {
            let zeros = self.onnx.constant(&steps.zeros_like().to_kind(integers.kind()));
            let name = self.onnx.named(&format!("{layer}.{part}"), &integers);
            let steps = self.onnx.named(&format!("{name}.step"), &steps);
            self.onnx.op("DequantizeLinear", &[&name, &steps, &zeros], &[Attribute::int("axis", 0)])
        })
    }

    fn conv(&mut self, input: &str, input_id: LayerId, conv: &Conv) -> String {
        let (kernel, bias) = self.weights.folded(conv);
        let [kernel, bias] = match self.storage {
            Storage::Bytes(scales) => self.integer_parameters(&conv.name, &kernel, &bias, scales[input_id]),
            _ => self.float_parameters(&conv.name, &kernel, &bias, true),
        };
        let attributes = [
            Attribute::ints("kernel_shape", &[conv.kernel; 2]),
            Attribute::ints("strides", &[conv.stride; 2]),
            Attribute::ints("pads", &[conv.kernel / 2; 4]),
            Attribute::int("group", conv.groups),
        ];
        let output = self.onnx.op("Conv", &[input, &kernel, &bias], &attributes);
        self.activate(output, conv.activation)
    }

    fn pool(&mut self, input: &str, &Pool { pooling, kernel, stride, padding: [before, after] }: &Pool) -> String {
        let attributes = [
            Attribute::ints("kernel_shape", &[kernel; 2]),
            Attribute::ints("strides", &[stride; 2]),
            Attribute::ints("pads", &[before, before, after, after]),
        ];
        self.onnx.op(if pooling == Pooling::Max { "MaxPool" } else { "AveragePool" }, &[input], &attributes)
    }

    fn activate(&mut self, input: String, activation: Activation) -> String {
        match (activation, self.storage) {
            // The byte scale that follows starts at zero and ends by six, which clips just the same.
            (Activation::None, _) | (Activation::Relu | Activation::Relu6, Storage::Bytes(_)) => input,
            (Activation::Relu, _) => self.onnx.op("Relu", &[&input], &[]),
            (Activation::Relu6, _) => {
                let [low, high] = [0.0, 6.0].map(|bound| self.onnx.scalar(bound));
                self.onnx.op("Clip", &[&input, &low, &high], &[])
            }
            (Activation::Leaky, _) => {
                self.onnx.op("LeakyRelu", &[&input], &[Attribute::float("alpha", Activation::LEAK as f32)])
            }
        }
    }
}
