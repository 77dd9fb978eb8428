//! The part of ONNX's protobuf schema that our models use. Names and numbers are those of `onnx.proto`.
#![expect(missing_docs)]

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;

/// The names of the image's varying dimensions.
pub const ROWS: &str = "rows";
pub const COLUMNS: &str = "columns";
/// The metadata entry with a second graph: in half precision, and with no shape that depends on the pixels.
const GPU_GRAPH: &str = "tomatobot.gpu";

pub const FLOAT: i32 = 1;
pub const UINT8: i32 = 2;
pub const INT8: i32 = 3;
pub const INT32: i32 = 6;
pub const INT64: i32 = 7;
pub const HALF: i32 = 10;

#[derive(Clone, PartialEq, Message)]
pub struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer_name: String,
    #[prost(message, required, tag = "7")]
    pub graph: Graph,
    #[prost(message, repeated, tag = "8")]
    pub opset_import: Vec<OperatorSet>,
    #[prost(message, repeated, tag = "14")]
    pub metadata_props: Vec<Property>,
}

impl Model {
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        Self::decode(bytes).map_err(|error| format!("it is not a whole ONNX file: {error}"))
    }

    pub fn property(&self, key: &str) -> Result<&str, String> {
        let entry = self.metadata_props.iter().find(|entry| entry.key == key);
        entry.map(|entry| &*entry.value).ok_or_else(|| "it was not written by tomatobot-train".into())
    }

    /// Stores the graph for a GPU. A value that it reads and does not define is one of the main graph's constants.
    pub fn set_gpu_graph(&mut self, graph: &Graph) {
        let value = BASE64_STANDARD.encode(graph.encode_to_vec());
        self.metadata_props.push(Property { key: GPU_GRAPH.into(), value });
    }

    /// A whole model file, with that graph in place of the main one.
    pub fn for_gpu(&self) -> Result<Vec<u8>, String> {
        let stored = BASE64_STANDARD.decode(self.property(GPU_GRAPH)?).ok();
        let mut graph = stored.and_then(|bytes| Graph::decode(&*bytes).ok()).ok_or("its graph for a GPU is damaged")?;
        let mut lacking: HashSet<_> = graph.node.iter().flat_map(|node| node.input.iter().cloned()).collect();
        graph.initializer.iter().for_each(|own| _ = lacking.remove(&own.name));
        graph
            .initializer
            .extend(self.graph.initializer.iter().filter(|shared| lacking.contains(&shared.name)).cloned());
        Ok(Self { graph, ..self.clone() }.encode_to_vec())
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct OperatorSet {
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Property {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<Value>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<Value>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Node {
    #[prost(string, repeated, tag = "1")]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub output: Vec<String>,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<Attribute>,
}

/// The scalars are optional so that a zero is still written.
#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, optional, tag = "2")]
    pub f: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    pub i: Option<i64>,
    #[prost(string, optional, tag = "4")]
    pub s: Option<String>,
    #[prost(int64, repeated, packed = "false", tag = "8")]
    pub ints: Vec<i64>,
    #[prost(int32, tag = "20")]
    pub kind: i32,
}

impl Attribute {
    pub fn float(name: &str, value: f32) -> Self {
        Self { name: name.into(), kind: 1, f: Some(value), ..Self::default() }
    }

    pub fn int(name: &str, value: i64) -> Self {
        Self { name: name.into(), kind: 2, i: Some(value), ..Self::default() }
    }

    pub fn text(name: &str, value: &str) -> Self {
        Self { name: name.into(), kind: 3, s: Some(value.into()), ..Self::default() }
    }

    pub fn ints(name: &str, values: &[i64]) -> Self {
        Self { name: name.into(), kind: 7, ints: values.into(), ..Self::default() }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes, tag = "9")]
    pub raw_data: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Value {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub of: Type,
}

#[derive(Clone, PartialEq, Message)]
pub struct Type {
    #[prost(message, required, tag = "1")]
    pub tensor: TensorType,
}

#[derive(Clone, PartialEq, Message)]
pub struct TensorType {
    #[prost(int32, tag = "1")]
    pub element: i32,
    #[prost(message, required, tag = "2")]
    pub shape: Dimensions,
}

#[derive(Clone, PartialEq, Message)]
pub struct Dimensions {
    #[prost(message, repeated, tag = "1")]
    pub dim: Vec<Dimension>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub value: Option<i64>,
    #[prost(string, optional, tag = "2")]
    pub name: Option<String>,
}

impl Value {
    /// A dimension is a number, or a name for one that varies.
    pub fn new(name: &str, element: i32, dimensions: &[&str]) -> Self {
        let dimension = |text: &&str| match text.parse() {
            Ok(value) => Dimension { value: Some(value), name: None },
            Err(_) => Dimension { value: None, name: Some((*text).into()) },
        };
        let shape = Dimensions { dim: dimensions.iter().map(dimension).collect() };
        Self { name: name.into(), of: Type { tensor: TensorType { element, shape } } }
    }
}
