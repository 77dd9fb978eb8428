//! Between ROS parameters and [`Config`].

use anyhow::Result;
use r2r::indexmap::IndexMap;
use r2r::{Parameter, ParameterValue, RosParams};
use serde_json::{Value, json};

use crate::config::Config;

/// The configuration that the node was started with.
pub fn read(node: &r2r::Node) -> Result<Config> {
    let given = node.params.lock().expect("no other thread has the node yet");
    Config::from_parameters(given.iter().map(|(name, parameter)| (name.clone(), to_json(&parameter.value))))
}

fn to_json(value: &ParameterValue) -> Value {
    match value {
        ParameterValue::NotSet => Value::Null,
        ParameterValue::Bool(value) => json!(value),
        ParameterValue::Integer(value) => json!(value),
        ParameterValue::Double(value) => json!(value),
        ParameterValue::String(value) => json!(value),
        ParameterValue::BoolArray(values) => json!(values),
        ParameterValue::ByteArray(values) => json!(values),
        ParameterValue::IntegerArray(values) => json!(values),
        ParameterValue::DoubleArray(values) => json!(values),
        ParameterValue::StringArray(values) => json!(values),
    }
}

fn from_json(value: &Value) -> ParameterValue {
    match value {
        Value::Bool(value) => ParameterValue::Bool(*value),
        Value::Number(number) => {
            number.as_i64().map_or(ParameterValue::Double(number.as_f64().unwrap_or_default()), ParameterValue::Integer)
        }
        Value::String(text) => ParameterValue::String(text.clone()),
        Value::Array(items) if items.iter().any(Value::is_number) => {
            ParameterValue::DoubleArray(items.iter().filter_map(Value::as_f64).collect())
        }
        Value::Array(items) => {
            ParameterValue::StringArray(items.iter().filter_map(Value::as_str).map(String::from).collect())
        }
        Value::Null | Value::Object(_) => ParameterValue::NotSet,
    }
}

/// Shows the values in use to `ros2 param`, and refuses changes, which r2r would otherwise accept and ignore.
pub struct ReadOnly(pub Config);

impl RosParams for ReadOnly {
    fn register_parameters(
        &mut self,
        _: &str,
        _: Option<Parameter>,
        all: &mut IndexMap<String, Parameter>,
    ) -> r2r::Result<()> {
        all.extend(self.0.parameters().iter().map(|(name, value)| (name.clone(), Parameter::new(from_json(value)))));
        Ok(())
    }

    fn get_parameter(&mut self, name: &str) -> r2r::Result<ParameterValue> {
        Ok(self
            .0
            .parameters()
            .iter()
            .find(|(known, _)| known == name)
            .map_or(ParameterValue::NotSet, |(_, value)| from_json(value)))
    }

    fn set_parameter(&mut self, name: &str, value: &ParameterValue) -> r2r::Result<()> {
        self.check_parameter(name, value)
    }

    fn check_parameter(&self, name: &str, _: &ParameterValue) -> r2r::Result<()> {
        Err(r2r::Error::ParameterValueConv {
            name: name.into(),
            msg: "parameters are read when the node starts".into(),
        })
    }
}
