//! A network's tensors by name: making them, loading the pretrained ones, folding normalisation.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tch::{Device, Kind, Tensor};

use super::{BACKBONE_PREFIX, Conv, Dense, Network, RoiHead};

pub const NORM_EPSILON: f64 = 1e-5;
/// The logit of 1%: nearly every anchor is background.
const OBJECTNESS_PRIOR: f32 = -4.6;
const FLOAT: (Kind, Device) = (Kind::Float, Device::Cpu);

#[derive(Default)]
pub struct Weights(pub BTreeMap<String, Tensor>);

/// Whether this tensor is measured by batch normalisation instead of learnt.
pub fn is_statistic(name: &str) -> bool {
    name.ends_with(".running_mean") || name.ends_with(".running_var")
}

impl Weights {
    /// Fresh weights, drawn from libtorch's global generator.
    pub fn random(network: &Network) -> Self {
        let mut weights = Self::default();
        let mut set = |layer: &str, part: &str, tensor| weights.0.insert(format!("{layer}.{part}"), tensor);
        // A small output layer starts the network at its prior.
        let normal = |size: &[i64], hidden: bool| {
            let fan_in = size[1..].iter().product::<i64>() as f64;
            Tensor::randn(size, FLOAT) * if hidden { fan_in.sqrt().recip() } else { 0.01 }
        };
        let objectness = 4..4 + network.shape.group_count();
        for (id, input, conv) in network.graph.convs() {
            let size = [conv.outputs, network.graph.channels(input) / conv.groups, conv.kernel, conv.kernel];
            let hidden = !network.anchor_maps.contains(&id);
            set(&conv.name, "weight", normal(&size, hidden));
            if let Some(norm) = &conv.norm {
                for (part, value) in [("weight", 1.0), ("bias", 0.0), ("running_mean", 0.0), ("running_var", 1.0)] {
                    set(norm, part, Tensor::full([conv.outputs], value, FLOAT));
                }
            } else {
                let is_objectness = |channel| !hidden && objectness.contains(&(channel % network.anchor_values));
                let bias = (0..conv.outputs as usize).map(|c| if is_objectness(c) { OBJECTNESS_PRIOR } else { 0.0 });
                set(&conv.name, "bias", Tensor::from_slice(&bias.collect::<Vec<_>>()));
            }
        }
        for dense in network.roi_head.iter().flat_map(RoiHead::layers) {
            set(&dense.name, "weight", normal(&[dense.outputs, dense.inputs], dense.relu));
            set(&dense.name, "bias", Tensor::zeros([dense.outputs], FLOAT));
        }
        weights
    }

    /// Replaces the backbone's tensors by those of a safetensors file from timm, or from DETR, which wraps a timm model.
    pub fn load_backbone(&mut self, path: &Path) -> Result<()> {
        let unwrap = |(name, tensor): (String, _)| {
            (name.trim_start_matches("model.backbone.conv_encoder.model.").to_owned(), tensor)
        };
        let pretrained: BTreeMap<_, _> = Tensor::read_safetensors(path)?.into_iter().map(unwrap).collect();
        for (name, tensor) in &mut self.0 {
            let Some(name) = name.strip_prefix(BACKBONE_PREFIX) else { continue };
            let found = pretrained.get(name).with_context(|| format!("{name} is missing"))?;
            ensure!(found.size() == tensor.size(), "{name} has the size {:?}, not {:?}", found.size(), tensor.size());
            tensor.copy_(found);
        }
        Ok(())
    }

    pub fn map(&self, change: impl Fn(&str, &Tensor) -> Tensor) -> Self {
        Self(self.0.iter().map(|(name, tensor)| (name.clone(), change(name, tensor))).collect())
    }

    pub fn device(&self) -> Device {
        self.0.values().next().map_or(Device::Cpu, Tensor::device)
    }

    pub fn get(&self, layer: &str, part: &str) -> &Tensor {
        &self.0[&format!("{layer}.{part}")]
    }

    /// The kernel and bias of a convolution with its normalisation's running statistics folded in.
    pub fn folded(&self, conv: &Conv) -> (Tensor, Tensor) {
        let kernel = self.get(&conv.name, "weight");
        let Some(norm) = &conv.norm else {
            return (kernel.shallow_clone(), self.get(&conv.name, "bias").shallow_clone());
        };
        let scale = self.get(norm, "weight") / (self.get(norm, "running_var") + NORM_EPSILON).sqrt();
        (kernel * scale.view([-1, 1, 1, 1]), self.get(norm, "bias") - self.get(norm, "running_mean") * scale)
    }

    /// The matrix and bias of a fully connected layer with its gain folded in.
    pub fn dense(&self, dense: &Dense) -> (Tensor, Tensor) {
        (self.get(&dense.name, "weight") * dense.gain, self.get(&dense.name, "bias") * dense.gain)
    }
}
