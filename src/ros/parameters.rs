//! Between ROS parameters and our settings.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use r2r::indexmap::IndexMap;
use r2r::{Parameter, ParameterValue, RosParams};
use serde::Serialize;
use serde_json::{Value, json};

use crate::config::tree;

/// Those that the node was started with.
pub fn given(node: &r2r::Node) -> Vec<(String, Value)> {
    let given = node.params.lock().expect("no other thread has the node yet");
    given.iter().map(|(name, parameter)| (name.clone(), to_json(&parameter.value))).collect()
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

/// Gives the settings with one parameter changed, or says why not.
pub type Change<T> = fn(&T, &str, Value) -> Result<T>;

/// Shows the values in use to `ros2 param`, and gives the settings after each change that `change` allows.
pub fn serve<T: Clone + Serialize + Send + 'static>(
    node: &mut r2r::Node,
    settings: T,
    change: Change<T>,
) -> Result<UnboundedReceiver<T>> {
    let (changed, changes) = unbounded();
    tokio::spawn(node.make_derived_parameter_handler(Arc::new(Mutex::new(Served { settings, change, changed })))?.0);
    Ok(changes)
}

struct Served<T> {
    settings: T,
    change: Change<T>,
    changed: UnboundedSender<T>,
}

impl<T> Served<T> {
    fn with(&self, name: &str, value: &ParameterValue) -> r2r::Result<T> {
        let refusal = |error| r2r::Error::ParameterValueConv { name: name.into(), msg: format!("{error:#}") };
        (self.change)(&self.settings, name, to_json(value)).map_err(refusal)
    }
}

impl<T: Clone + Serialize> RosParams for Served<T> {
    fn register_parameters(
        &mut self,
        _: &str,
        _: Option<Parameter>,
        all: &mut IndexMap<String, Parameter>,
    ) -> r2r::Result<()> {
        all.extend(
            tree::parameters(&self.settings)
                .iter()
                .map(|(name, value)| (name.clone(), Parameter::new(from_json(value)))),
        );
        Ok(())
    }

    fn get_parameter(&mut self, name: &str) -> r2r::Result<ParameterValue> {
        let found = tree::parameters(&self.settings).into_iter().find(|(known, _)| known == name);
        Ok(found.map_or(ParameterValue::NotSet, |(_, value)| from_json(&value)))
    }

    fn set_parameter(&mut self, name: &str, value: &ParameterValue) -> r2r::Result<()> {
        self.settings = self.with(name, value)?;
        // Nobody listens once the node is ending.
        let _ = self.changed.unbounded_send(self.settings.clone());
        Ok(())
    }

    fn check_parameter(&self, name: &str, value: &ParameterValue) -> r2r::Result<()> {
        self.with(name, value).map(drop)
    }
}
