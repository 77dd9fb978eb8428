//! The layers that a network is made of.

use serde::{Deserialize, Serialize};

/// A layer's place in its graph.
pub type LayerId = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    None,
    Relu,
    Relu6,
    Leaky,
}

impl Activation {
    pub const LEAK: f64 = 0.1;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Learning {
    /// Keeps its pretrained weights.
    Frozen,
    /// Learns, but normalises by its stored statistics.
    FixedNorm,
    Full,
}

/// A convolution with "same" padding, then batch normalisation or a bias, then an activation.
#[derive(Clone, Debug)]
pub struct Conv {
    pub name: String,
    pub norm: Option<String>,
    pub outputs: i64,
    pub kernel: i64,
    pub stride: i64,
    pub groups: i64,
    pub activation: Activation,
    pub learning: Learning,
}

impl Conv {
    /// Normalised, with ReLU, and with its tensors under `NAME.conv` and `NAME.bn`.
    pub fn new(name: &str, outputs: i64, kernel: i64) -> Self {
        Self::named(format!("{name}.conv"), format!("{name}.bn"), outputs, kernel)
    }

    pub fn named(name: String, norm: String, outputs: i64, kernel: i64) -> Self {
        Self {
            name,
            norm: Some(norm),
            outputs,
            kernel,
            stride: 1,
            groups: 1,
            activation: Activation::Relu,
            learning: Learning::Full,
        }
    }

    pub fn stride(self, stride: i64) -> Self {
        Self { stride, ..self }
    }

    pub fn depthwise(self) -> Self {
        Self { groups: self.outputs, ..self }
    }

    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    pub fn linear(self) -> Self {
        self.activation(Activation::None)
    }

    /// A bias instead of normalisation.
    pub fn biased(self) -> Self {
        Self { norm: None, ..self }
    }
}

/// A fully connected layer.
#[derive(Clone, Debug)]
pub struct Dense {
    pub name: String,
    pub inputs: i64,
    pub outputs: i64,
    pub relu: bool,
    /// A fixed factor on the result.
    pub gain: f64,
}

impl Dense {
    pub fn hidden(name: &str, inputs: i64, outputs: i64) -> Self {
        Self { name: name.into(), inputs, outputs, relu: true, gain: 1.0 }
    }

    pub fn output(name: &str, inputs: i64, outputs: i64, gain: f64) -> Self {
        Self { relu: false, gain, ..Self::hidden(name, inputs, outputs) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pooling {
    #[default]
    Max,
    Average,
}

/// Padding takes no part in the maximum or the average.
#[derive(Clone, Copy, Debug)]
pub struct Pool {
    pub pooling: Pooling,
    pub kernel: i64,
    pub stride: i64,
    /// Above and left, then below and right.
    pub padding: [i64; 2],
}

#[derive(Clone, Debug)]
pub enum Layer {
    /// The scaled RGB pixels.
    Image,
    Conv(LayerId, Conv),
    Add(LayerId, LayerId, Activation),
    Concat(LayerId, LayerId),
    Pool(LayerId, Pool),
    /// Twice the width and height, by repeating cells.
    Upsample(LayerId),
}

/// Layers in the order of evaluation.
pub struct Graph {
    layers: Vec<Layer>,
}

impl Default for Graph {
    fn default() -> Self {
        Self { layers: vec![Layer::Image] }
    }
}

impl Graph {
    pub const IMAGE: LayerId = 0;

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// Each convolution, after its own id and that of its input.
    pub fn convs(&self) -> impl Iterator<Item = (LayerId, LayerId, &Conv)> {
        self.layers.iter().enumerate().filter_map(|(id, layer)| match layer {
            Layer::Conv(input, conv) => Some((id, *input, conv)),
            _ => None,
        })
    }

    pub fn channels(&self, id: LayerId) -> i64 {
        match &self.layers[id] {
            Layer::Image => 3,
            Layer::Conv(_, conv) => conv.outputs,
            Layer::Concat(a, b) => self.channels(*a) + self.channels(*b),
            Layer::Add(input, ..) | Layer::Pool(input, _) | Layer::Upsample(input) => self.channels(*input),
        }
    }

    /// Changes how each convolution so far learns.
    pub fn relearn(&mut self, change: impl Fn(Learning) -> Learning) {
        for layer in &mut self.layers {
            if let Layer::Conv(_, conv) = layer {
                conv.learning = change(conv.learning);
            }
        }
    }

    /// Freezes every convolution so far. The first layers see the largest maps and learn the least.
    pub fn freeze(&mut self) {
        self.relearn(|_| Learning::Frozen);
    }

    pub fn conv(&mut self, input: LayerId, conv: Conv) -> LayerId {
        self.push(Layer::Conv(input, conv))
    }

    pub fn add(&mut self, a: LayerId, b: LayerId, activation: Activation) -> LayerId {
        self.push(Layer::Add(a, b, activation))
    }

    pub fn concat(&mut self, a: LayerId, b: LayerId) -> LayerId {
        self.push(Layer::Concat(a, b))
    }

    pub fn pool(&mut self, input: LayerId, pool: Pool) -> LayerId {
        self.push(Layer::Pool(input, pool))
    }

    pub fn upsample(&mut self, input: LayerId) -> LayerId {
        self.push(Layer::Upsample(input))
    }

    fn push(&mut self, layer: Layer) -> LayerId {
        self.layers.push(layer);
        self.layers.len() - 1
    }
}
