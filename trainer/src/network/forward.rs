//! Runs a described network on libtorch.

use image::RgbImage;
use tch::{Device, Kind, Tensor};
use tomatobot::detect::{BBox, PADDING};

use super::depthwise::depthwise;
use super::roi_align::roi_align;
use super::weights::NORM_EPSILON;
use super::{Activation, Conv, Dense, Layer, Learning, Network, PIXEL_SPREAD, Pool, Pooling, RoiHead, Weights};

const NORM_MOMENTUM: f64 = 0.03;

pub struct Forward<'a> {
    network: &'a Network,
    weights: &'a Weights,
    kind: Kind,
    training: bool,
}

/// Images of one size as bytes of size `[images, rows, columns, 3]`.
pub fn pixel_batch<'a>(images: impl IntoIterator<Item = &'a RgbImage>) -> Tensor {
    let tensor =
        |image: &RgbImage| Tensor::from_slice(image).view([i64::from(image.height()), i64::from(image.width()), 3]);
    Tensor::stack(&images.into_iter().map(tensor).collect::<Vec<_>>(), 0)
}

/// bfloat16 trains faster where the CPU has instructions for it, and five times slower elsewhere.
fn training_kind(device: Device) -> Kind {
    #[cfg(target_arch = "x86_64")]
    let quick = is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    let quick = false;
    if quick && device == Device::Cpu { Kind::BFloat16 } else { Kind::Float }
}

impl<'a> Forward<'a> {
    /// Normalises by the batch, and updates the running statistics in `weights`.
    pub fn training(network: &'a Network, weights: &'a Weights) -> Self {
        Self { network, weights, kind: training_kind(weights.device()), training: true }
    }

    /// Computes what an exported model does, in fp32.
    pub fn inference(network: &'a Network, weights: &'a Weights) -> Self {
        Self { network, weights, kind: Kind::Float, training: false }
    }

    /// Every layer's map. Channels stay last in memory throughout, as oneDNN is fastest that way.
    pub fn maps(&self, pixels: &Tensor) -> Vec<Tensor> {
        let mut maps: Vec<Tensor> = Vec::new();
        for layer in self.network.graph.layers() {
            maps.push(match layer {
                Layer::Image => {
                    let pixels = pixels.to_device(self.weights.device()).to_kind(self.kind);
                    ((pixels - f64::from(PADDING)) / PIXEL_SPREAD).permute([0, 3, 1, 2])
                }
                Layer::Conv(input, conv) => activate(self.conv(&maps[*input], conv), conv.activation),
                Layer::Add(a, b, activation) => activate(&maps[*a] + &maps[*b], *activation),
                Layer::Concat(a, b) => Tensor::cat(&[&maps[*a], &maps[*b]], 1),
                Layer::Pool(input, how) => pool(&maps[*input], how),
                Layer::Upsample(input) => {
                    let size = maps[*input].size();
                    maps[*input].upsample_nearest2d([size[2] * 2, size[3] * 2], None, None)
                }
            });
        }
        maps
    }

    /// `[images, anchors, anchor values]`, on the CPU, where targets and losses are worked out.
    pub fn anchor_outputs(&self, maps: &[Tensor]) -> Tensor {
        let values = self.network.anchor_values as i64;
        let flat = |&id: &usize| maps[id].permute([0, 2, 3, 1]).reshape([maps[id].size()[0], -1, values]);
        Tensor::cat(&self.network.anchor_maps.iter().map(flat).collect::<Vec<_>>(), 1)
            .to_kind(Kind::Float)
            .to_device(Device::Cpu)
    }

    /// Class logits and box deltas for the proposals of each image, one row a proposal, on the CPU.
    pub fn head(&self, head: &RoiHead, maps: &[Tensor], proposals: &[Vec<BBox>]) -> [Tensor; 2] {
        let pooled = roi_align(&maps[head.map], head.stride, proposals, head.bins);
        let hidden =
            head.hidden.iter().fold(pooled.to_kind(self.kind), |x, dense| self.dense(&x, dense)).to_kind(Kind::Float);
        [&head.classifier, &head.box_refiner].map(|dense| self.dense(&hidden, dense).to_device(Device::Cpu))
    }

    fn conv(&self, input: &Tensor, conv: &Conv) -> Tensor {
        let convolve = |kernel: &Tensor, bias: Option<Tensor>| {
            let (kernel, bias) = (kernel.to_kind(self.kind), bias.map(|bias| bias.to_kind(self.kind)));
            let learns = input.requires_grad() || kernel.requires_grad();
            if conv.groups > 1 && learns && input.device() == Device::Cpu {
                return bias
                    .into_iter()
                    .fold(depthwise(input, &kernel, conv.stride), |x, bias| x + bias.view([-1, 1, 1]));
            }
            let plain = |input: &Tensor| {
                input.conv2d(&kernel, bias.as_ref(), [conv.stride; 2], [conv.kernel / 2; 2], [1, 1], conv.groups)
            };
            if self.training && conv.kernel == 1 && conv.stride == 1 && input.device() == Device::Cpu {
                in_many_parts(input, plain)
            } else {
                plain(input)
            }
        };
        match &conv.norm {
            Some(norm) if self.training && conv.learning == Learning::Full => {
                let [scale, shift, mean, variance] =
                    ["weight", "bias", "running_mean", "running_var"].map(|part| Some(self.weights.get(norm, part)));
                let raw = convolve(self.weights.get(&conv.name, "weight"), None);
                raw.batch_norm(scale, shift, mean, variance, true, NORM_MOMENTUM, NORM_EPSILON, true)
            }
            _ => {
                let _frozen = (conv.learning == Learning::Frozen).then(tch::no_grad_guard);
                let (kernel, bias) = self.weights.folded(conv);
                convolve(&kernel, Some(bias))
            }
        }
    }

    fn dense(&self, input: &Tensor, dense: &Dense) -> Tensor {
        let (matrix, bias) = self.weights.dense(dense);
        let output = input.linear(&matrix.to_kind(input.kind()), Some(bias.to_kind(input.kind())));
        if dense.relu { output.relu() } else { output }
    }
}

/// On one thread, libtorch leaves a 1x1 convolution to oneDNN only for 16 images or more, and is slower without it.
fn in_many_parts(input: &Tensor, pointwise: impl Fn(&Tensor) -> Tensor) -> Tensor {
    let size = input.size();
    let parts = if (size[0] * size[2] * size[3]) % 16 == 0 { 16 } else { size[0] };
    let cells = input.permute([0, 2, 3, 1]).reshape([parts, 1, -1, size[1]]).permute([0, 3, 1, 2]);
    pointwise(&cells).permute([0, 2, 3, 1]).reshape([size[0], size[2], size[3], -1]).permute([0, 3, 1, 2])
}

fn activate(mut x: Tensor, activation: Activation) -> Tensor {
    match activation {
        Activation::None => x,
        Activation::Relu => x.relu_(),
        Activation::Relu6 => x.relu6(),
        Activation::Leaky => x.prelu(&Tensor::full([1], Activation::LEAK, (x.kind(), x.device()))),
    }
}

/// libtorch pads both sides alike, so the cells that only the extra padding made are cut off.
fn pool(x: &Tensor, &Pool { pooling, kernel, stride, padding: [before, after] }: &Pool) -> Tensor {
    let pooled = match pooling {
        Pooling::Max => x.max_pool2d([kernel; 2], [stride; 2], [after; 2], [1, 1], false),
        Pooling::Average => x.avg_pool2d([kernel; 2], [stride; 2], [after; 2], false, false, None),
    };
    if before == after { pooled } else { pooled.slice(2, after - before, None, 1).slice(3, after - before, None, 1) }
}
