//! Writes a described network's layers as ONNX operators.

use tch::Tensor;
use tomatobot::detect::onnx::{self, Attribute};
use tomatobot::detect::{Detector, PADDING};

use super::builder::Builder;
use super::parameters::Storage;
use super::quantise::{ByteScale, Typical};
use crate::network::{Activation, Conv, Dense, Graph, Layer, LayerId, Network, PIXEL_SPREAD, Pool, Pooling, Weights};

pub struct LayerWriter<'a> {
    pub onnx: Builder,
    pub network: &'a Network,
    pub weights: &'a Weights,
    pub storage: Storage<'a>,
}

impl LayerWriter<'_> {
    /// Writes the graph, and returns each layer's stored value, which is bytes if activations are. An anchor map's is
    /// a table of floats with a row for each anchor.
    pub fn maps(&mut self) -> Vec<String> {
        let mut maps = Vec::new();
        for (id, layer) in self.network.graph.layers().iter().enumerate() {
            maps.push(match (layer, self.storage) {
                (Layer::Image, _) => {
                    let dimensions = ["1", onnx::ROWS, onnx::COLUMNS, "3"];
                    self.onnx.graph.input.push(onnx::Value::new(Detector::IMAGE, onnx::UINT8, &dimensions));
                    Detector::IMAGE.into()
                }
                (Layer::Conv(input, conv), _) if self.network.anchor_maps.contains(&id) => {
                    self.anchor_table(&maps, *input, conv)
                }
                (Layer::Conv(Graph::IMAGE, conv), Storage::Bytes(typical)) if (conv.kernel, conv.stride) == (3, 2) => {
                    self.first_conv_in_bytes(conv, &typical[Graph::IMAGE], typical[id].scale)
                }
                (Layer::Upsample(input), Storage::Bytes(_)) => self.repeat_cells(&maps[*input], *input),
                // ONNX Runtime fuses an operator and the conversions around it into its integer form.
                (_, Storage::Bytes(typical)) => {
                    let value = self.layer(&maps, layer);
                    self.rescale("QuantizeLinear", &value, typical[id].scale)
                }
                _ => self.layer(&maps, layer),
            });
        }
        maps
    }

    fn layer(&mut self, maps: &[String], layer: &Layer) -> String {
        let mut read = |input: &LayerId| match *input {
            Graph::IMAGE => self.pixels(),
            input => self.real(&maps[input], input),
        };
        match layer {
            Layer::Image => self.pixels(),
            Layer::Conv(input, conv) => {
                let value = read(input);
                self.conv(&value, *input, conv)
            }
            Layer::Add(a, b, activation) => {
                let [a, b] = [a, b].map(read);
                let sum = self.onnx.op("Add", &[&a, &b], &[]);
                self.activate(sum, *activation)
            }
            Layer::Concat(a, b) => {
                let [a, b] = [a, b].map(read);
                self.onnx.concat(&[&a, &b], 1)
            }
            Layer::Pool(input, pool) => {
                let value = read(input);
                self.pool(&value, pool)
            }
            Layer::Upsample(input) => {
                let (value, factors) = (read(input), self.onnx.constant(&Tensor::from_slice(&[1f32, 1.0, 2.0, 2.0])));
                let repeat = [
                    Attribute::text("coordinate_transformation_mode", "asymmetric"),
                    Attribute::text("nearest_mode", "floor"),
                ];
                self.onnx.op("Resize", &[&value, "", &factors], &repeat)
            }
        }
    }

    /// What some of a layer's stored values stand for.
    pub fn real(&mut self, stored: &str, layer: LayerId) -> String {
        match self.storage {
            Storage::Bytes(typical) => self.rescale("DequantizeLinear", stored, typical[layer].scale),
            _ => stored.into(),
        }
    }

    /// A layer's stored values, with a row for each cell.
    pub fn cells(&mut self, maps: &[String], layer: LayerId) -> String {
        let cells = self.channels_last(&maps[layer]);
        self.onnx.op_with_ints("Reshape", &cells, &[-1, self.network.graph.channels(layer)])
    }

    /// With `channels`, the input's columns are by bin and then by channel, and the weights' the other way round.
    pub fn dense(&mut self, input: &str, dense: &Dense, channels: Option<i64>) -> String {
        let (matrix, bias) = self.weights.dense(dense);
        let [mut matrix, bias] = self.onnx.float_parameters(self.storage, &dense.name, [&matrix, &bias], dense.relu);
        if let Some(channels) = channels {
            matrix = self.onnx.op_with_ints("Reshape", &matrix, &[0, channels, -1]);
            matrix = self.onnx.op("Transpose", &[&matrix], &[Attribute::ints("perm", &[0, 2, 1])]);
            matrix = self.onnx.op("Flatten", &[&matrix], &[]);
        }
        let output = self.onnx.op("Gemm", &[input, &matrix, &bias], &[Attribute::int("transB", 1)]);
        if dense.relu { self.onnx.op("Relu", &[&output], &[]) } else { output }
    }

    fn pixels(&mut self) -> String {
        let (planes, step) = (self.channels_first(Detector::IMAGE), PIXEL_SPREAD.recip() as f32);
        let Storage::Shared(_, element) = self.storage else {
            return self.rescale("DequantizeLinear", &planes, ByteScale { step, zero: PADDING });
        };
        let (planes, [zero, step]) =
            (self.onnx.cast(&planes, element), [PADDING.into(), step].map(|value| self.number(value)));
        let centred = self.onnx.op("Sub", &[&planes, &zero], &[]);
        self.onnx.op("Mul", &[&centred, &step], &[])
    }

    fn number(&mut self, value: f32) -> String {
        let value = self.onnx.scalar(value);
        self.onnx.convert(value, onnx::FLOAT, self.storage.element())
    }

    fn channels_first(&mut self, input: &str) -> String {
        self.onnx.op("Transpose", &[input], &[Attribute::ints("perm", &[0, 3, 1, 2])])
    }

    fn channels_last(&mut self, input: &str) -> String {
        self.onnx.op("Transpose", &[input], &[Attribute::ints("perm", &[0, 2, 3, 1])])
    }

    /// Copies whole cells and rows, where `Resize` would copy byte by byte.
    fn repeat_cells(&mut self, bytes: &str, layer: LayerId) -> String {
        let (cells, channels) = (self.channels_last(bytes), self.network.graph.channels(layer));
        let wide = self.onnx.concat(&[&cells, &cells], 3);
        let wide = self.onnx.op_with_ints("Reshape", &wide, &[0, 0, -1, channels]);
        let rows = self.onnx.op_with_ints("Reshape", &wide, &[-1, 1, 0, channels]);
        let tall = self.onnx.concat(&[&rows, &rows], 1);
        let tall = self.onnx.op_with_ints("Reshape", &tall, &[1, -1, 0, channels]);
        self.channels_first(&tall)
    }

    /// ONNX Runtime's quick integer kernel needs a multiple of four channels, and without it this one layer takes a
    /// quarter of the time. So four pixels of a row are read as one cell of twelve channels, and give two outputs.
    fn first_conv_in_bytes(&mut self, conv: &Conv, input: &Typical, output: ByteScale) -> String {
        let (kernel, bias) = self.weights.folded(conv);
        // Only fine-tuning and a GPU read these.
        self.onnx.float_parameters(self.storage, &conv.name, [&kernel, &bias], false);
        let over_two_cells = |before: i64| {
            kernel.constant_pad_nd([before, 5 - before]).view([-1, 3, 3, 2, 4]).permute([0, 4, 1, 2, 3]).flatten(1, 2)
        };
        let paired = Tensor::cat(&[over_two_cells(3), over_two_cells(5)], 0);
        let input = Typical { means: input.means.repeat([4]), ..*input };
        let [kernel, bias] =
            self.onnx.integer_parameters(&format!("{}.paired", conv.name), [&paired, &bias.repeat([2])], &input);

        let cells = self.onnx.op_with_ints("Reshape", Detector::IMAGE, &[0, 0, -1, 12]);
        let cells = self.channels_first(&cells);
        let cells = self.rescale("DequantizeLinear", &cells, input.scale);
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
        self.channels_first(&single)
    }

    fn rescale(&mut self, op: &str, input: &str, scale: ByteScale) -> String {
        let (step, zero) = (self.onnx.scalar(scale.step), self.onnx.constant(&Tensor::from(scale.zero)));
        self.onnx.op(op, &[input, &step, &zero], &[])
    }

    /// Predictions stay in floating point: a byte is too coarse for logits and box deltas together.
    fn anchor_table(&mut self, maps: &[String], input: LayerId, conv: &Conv) -> String {
        let (kernel, bias) = self.weights.folded(conv);
        let [matrix, bias] =
            self.onnx.float_parameters(self.storage, &conv.name, [&kernel.flatten(1, 3), &bias], false);
        let cells = self.cells(maps, input);
        let cells = self.real(&cells, input);
        let values = self.onnx.op("Gemm", &[&cells, &matrix, &bias], &[Attribute::int("transB", 1)]);
        let values = self.onnx.convert(values, self.storage.element(), onnx::FLOAT);
        self.onnx.op_with_ints("Reshape", &values, &[-1, self.network.anchor_values as i64])
    }

    fn conv(&mut self, input: &str, input_id: LayerId, conv: &Conv) -> String {
        let (kernel, bias) = self.weights.folded(conv);
        let [kernel, bias] = match self.storage {
            Storage::Bytes(typical) => self.onnx.integer_parameters(&conv.name, [&kernel, &bias], &typical[input_id]),
            storage => self.onnx.float_parameters(storage, &conv.name, [&kernel, &bias], true),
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
                let [low, high] = [0.0, 6.0].map(|bound| self.number(bound));
                self.onnx.op("Clip", &[&input, &low, &high], &[])
            }
            (Activation::Leaky, _) => {
                self.onnx.op("LeakyRelu", &[&input], &[Attribute::float("alpha", Activation::LEAK as f32)])
            }
        }
    }
}
