//! A whole model file: written from a network, and read back to fine-tune it.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};
use tomatobot::detect::{ModelInfo, faster_rcnn, models, onnx, yolo};

use super::builder::{Builder, KINDS};
use super::layers::LayerWriter;
use super::parameters::Storage;
use super::quantise::along_rows;
use super::second_stage;
use crate::network::{Network, Shape, Weights};
use crate::recipe::Recipe;

const ORIGIN_KEY: &str = "tomatobot.training";

/// How a model was made. It is stored beside `ModelInfo`, whose format number covers it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ModelOrigin {
    pub recipe: Recipe,
    pub shape: Shape,
    pub steps: u64,
}

pub fn graph(network: &Network, weights: &Weights, storage: Storage) -> onnx::Graph {
    let mut writer = LayerWriter { onnx: Builder::default(), network, weights, storage };
    let maps = writer.maps();
    let values = writer.onnx.concat(&network.anchor_maps.iter().map(|&id| maps[id].as_str()).collect::<Vec<_>>(), 0);
    if let Some(head) = &network.roi_head {
        let table = second_stage::write(&mut writer, head, &values, &maps);
        let columns = faster_rcnn::row_length(network.shape.classes.len()).to_string();
        writer.onnx.output(&table, faster_rcnn::OUTPUT, &["proposal_count", &columns]);
    } else {
        writer.onnx.output(&values, yolo::OUTPUT, &["anchors", &network.anchor_values.to_string()]);
    }
    onnx::Graph { name: "tomatobot".into(), ..writer.onnx.graph }
}

/// A file with this graph, and no other for a GPU.
pub fn file(graph: &onnx::Graph, info: &ModelInfo, origin: &ModelOrigin) -> Result<onnx::Model> {
    let metadata = [(ModelInfo::KEY, serde_json::to_string(info)?), (ORIGIN_KEY, serde_json::to_string(origin)?)];
    Ok(onnx::Model {
        ir_version: 8,
        producer_name: env!("CARGO_PKG_NAME").into(),
        graph: graph.clone(),
        opset_import: vec![onnx::OperatorSet { version: 17 }],
        metadata_props: metadata.map(|(key, value)| onnx::Property { key: key.into(), value }).into(),
    })
}

pub struct StoredModel {
    pub origin: ModelOrigin,
    tensors: Vec<onnx::Tensor>,
}

impl StoredModel {
    /// Opens a shipped model by name, or a file.
    pub fn open(model: &str) -> Result<Self> {
        Self::decode(&models::read(model)?).with_context(|| format!("not a usable tomatobot model: {model}"))
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let model = onnx::Model::read(bytes).map_err(anyhow::Error::msg)?;
        model.property(ModelInfo::KEY).and_then(ModelInfo::parse).map_err(anyhow::Error::msg)?;
        let origin: ModelOrigin = serde_json::from_str(model.property(ORIGIN_KEY).map_err(anyhow::Error::msg)?)?;
        origin.recipe.check()?;
        Ok(Self { origin, tensors: model.graph.initializer })
    }

    /// A layer's weight or bias in floating point, however it is stored.
    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        let values = self.raw(name)?;
        if values.kind() == Kind::Float {
            return Ok(values);
        }
        Ok(values.f_mul(&along_rows(&self.raw(&format!("{name}.step"))?, &values))?)
    }

    fn raw(&self, name: &str) -> Result<Tensor> {
        let stored = self
            .tensors
            .iter()
            .find(|tensor| tensor.name == name)
            .with_context(|| format!("the model lacks {name}"))?;
        let (_, kind) =
            KINDS.into_iter().find(|(number, _)| *number == stored.data_type).context("unknown element type")?;
        let length = stored
            .dims
            .iter()
            .try_fold(kind.elt_size_in_bytes(), |length, &side| length.checked_mul(side.try_into().ok()?));
        ensure!(length == Some(stored.raw_data.len()), "the model's {name} is damaged");
        Ok(Tensor::f_from_data_size(&stored.raw_data, &stored.dims, kind)?)
    }
}
