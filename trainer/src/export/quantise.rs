//! Eight-bit weights, and the ranges of eight-bit activations.

use anyhow::Result;
use tch::{Kind, Tensor};
use tomatobot::detect::{Letterbox, PADDING, Preprocessing};
use tomatobot::photo;

use crate::data::LabelledPhoto;
use crate::network::{Forward, Graph, Layer, Network, PIXEL_SPREAD, Weights, pixel_batch};

/// A byte `b` stands for `(b - zero) * step`.
#[derive(Clone, Copy)]
pub struct ByteScale {
    pub step: f32,
    pub zero: u8,
}

impl ByteScale {
    fn covering(low: f64, high: f64) -> Self {
        let step = ((high.max(0.0) - low.min(0.0)) / 255.0).max(1e-8);
        Self { step: step as f32, zero: (-low / step).round() as u8 }
    }
}

/// What a layer puts out on typical photos.
pub struct Typical {
    pub scale: ByteScale,
    /// Of each channel.
    pub means: Tensor,
}

/// Each layer's output. Its scale covers a typical photo's extremes, so one odd photo cannot coarsen it.
pub fn calibrate(
    network: &Network,
    weights: &Weights,
    how: Preprocessing,
    photos: &[&LabelledPhoto],
) -> Result<Vec<Typical>> {
    let mut sums: Vec<_> = network.graph.layers().iter().map(|_| ([0.0; 2], Tensor::from(0f32))).collect();
    let mut letterbox = Letterbox::default();
    for photo in photos {
        let input = letterbox.of(&photo::open(&photo.path)?.into_rgb8(), how);
        for ((sum, means), map) in sums.iter_mut().zip(Forward::inference(network, weights).maps(&pixel_batch([input])))
        {
            let (low, high) = map.permute([0, 2, 3, 1]).aminmax(None, false);
            *sum = [sum[0] + low.double_value(&[]), sum[1] + high.double_value(&[])];
            *means = &*means + map.mean_dim(&[0, 2, 3][..], false, Kind::Float);
        }
    }
    let count = photos.len() as f64;
    let mut scales: Vec<_> =
        sums.iter().map(|([low, high], _)| ByteScale::covering(low / count, high / count)).collect();
    scales[Graph::IMAGE] = ByteScale { step: PIXEL_SPREAD.recip() as f32, zero: PADDING };
    for (id, layer) in network.graph.layers().iter().enumerate() {
        // With the scale unchanged, the runtime can work on the bytes themselves.
        if let Layer::Upsample(input) | Layer::Pool(input, _) = layer {
            scales[id] = scales[*input];
        }
    }
    Ok(scales.into_iter().zip(sums).map(|(scale, (_, means))| Typical { scale, means: means / count }).collect())
}

/// Signed bytes up to `limit`, and the step of each output channel, which is at least `smallest_steps`.
pub fn weight_bytes(weights: &Tensor, limit: f64, smallest_steps: &Tensor) -> (Tensor, Tensor) {
    let steps = (weights.flatten(1, -1).abs().amax([1], false) / limit).maximum(smallest_steps).clamp_min(1e-12);
    ((weights / along_rows(&steps, weights)).round().to_kind(Kind::Int8), steps)
}

/// One value for each row of `tensor`, shaped to multiply it.
pub fn along_rows(values: &Tensor, tensor: &Tensor) -> Tensor {
    let mut size = vec![1; tensor.dim()];
    size[0] = -1;
    values.reshape(size)
}
