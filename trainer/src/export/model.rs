//! A whole model file: written from a network, and read back to fine-tune it.

use anyhow::{Context, Result, ensure};
use prost::Message;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};
use tomatobot::detect::{ModelInfo, faster_rcnn, models, yolo};

use super::builder::Builder;
use super::layers::{LayerWriter, Storage};
use super::proto::{self, KINDS};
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

pub fn graph(network: &Network, weights: &Weights, storage: Storage) -> proto::Graph {
    let mut writer = LayerWriter { onnx: Builder::default(), network, weights, storage };
    let maps = writer.maps();
    let values = writer.onnx.concat(&network.anchor_maps.iter().map(|&id| maps[id].as_str()).collect::<Vec<_>>(), 0);
    if let Some(head) = &network.roi_head {
        let table = second_stage::write(&mut writer, head, &values, &maps[head.map]);
        let columns = faster_rcnn::row_length(network.shape.classes.len()).to_string();
        writer.onnx.output(&table, faster_rcnn::OUTPUT, &["proposal_count", &columns]);
    } else {
        writer.onnx.output(&values, yolo::OUTPUT, &["anchors", &network.anchor_values.to_string()]);
    }
    proto::Graph { name: "tomatobot".into(), ..writer.onnx.graph }
}

pub fn encode(graph: &proto::Graph, info: &ModelInfo, origin: &ModelOrigin) -> Result<Vec<u8>> {
    let metadata = [(ModelInfo::KEY, serde_json::to_string(info)?), (ORIGIN_KEY, serde_json::to_string(origin)?)];
    let model = proto::Model {
        ir_version: 8,
        producer_name: env!("CARGO_PKG_NAME").into(),
        graph: graph.clone(),
        opset_import: vec![proto::OperatorSet { version: 17 }],
        metadata_props: metadata.map(|(key, value)| proto::Property { key: key.into(), value }).into(),
    };
    Ok(model.encode_to_vec())
}

pub struct StoredModel {
    pub origin: ModelOrigin,
    tensors: Vec<proto::Tensor>,
}

impl StoredModel {
    /// Opens a shipped model by name, or a file.
    pub fn open(model: &str) -> Result<Self> {
        Self::decode(&models::read(model)?).with_context(|| format!("not a usable tomatobot model: {model}"))
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let model = proto::Model::decode(bytes)?;
        let entry = |key| {
            model.metadata_props.iter().find(|entry| entry.key == key).context("it was not written by tomatobot-train")
        };
        ModelInfo::parse(&entry(ModelInfo::KEY)?.value).map_err(anyhow::Error::msg)?;
        let origin: ModelOrigin = serde_json::from_str(&entry(ORIGIN_KEY)?.value)?;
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
