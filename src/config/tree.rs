//! Between nested settings and ROS parameters, whose names have a dot for each level.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Settings from parameters. Of two with one name, the later counts.
pub fn parse<T: DeserializeOwned>(parameters: impl IntoIterator<Item = (String, Value)>) -> Result<T> {
    let mut tree = Value::Object(Map::new());
    for (name, value) in parameters.into_iter().flat_map(|(name, value)| flatten(name, value)) {
        ensure!(!value.is_null(), "parameter {name} has no value, or one that is not finite");
        let descend = |node, key| Some(Value::as_object_mut(node)?.entry(key).or_insert_with(|| Map::new().into()));
        let leaf = name.split('.').try_fold(&mut tree, descend);
        *leaf.with_context(|| format!("{name} is inside a value that is not a group"))? = whole_if_possible(value);
    }
    serde_path_to_error::deserialize(tree).map_err(|error| anyhow!("parameter {error}"))
}

/// Goes through YAML's own value type, which refuses a key that is given twice.
pub fn from_yaml(text: &str) -> Result<Value> {
    Ok(serde_json::to_value(serde_norway::from_str::<serde_norway::Value>(text)?)?)
}

/// The parameters that a ROS parameter file has for a node, or all those of a plain file.
pub fn read(path: &Path, node: &str) -> Result<Vec<(String, Value)>> {
    let file = from_yaml(&crate::text::read(path)?)?;
    ensure!(file.is_object(), "it holds no parameters");
    let entries = flatten(String::new(), file);
    let is_for_ros = entries.iter().any(|(name, _)| name.contains(".ros__parameters."));
    let own = |(name, value): (String, Value)| match name.split_once(".ros__parameters.") {
        Some((named, name)) => {
            (named.ends_with('*') || named.rsplit(['/', '.']).next() == Some(node)).then(|| (name.into(), value))
        }
        None => Some((name, value)),
    };
    let parameters: Vec<_> = entries.into_iter().filter_map(own).collect();
    ensure!(!is_for_ros || !parameters.is_empty(), "it has no parameters for the node {node} or /**");
    Ok(parameters)
}

/// Every setting that has a value, by its ROS name.
pub fn parameters(settings: &impl Serialize) -> Vec<(String, Value)> {
    let tree = serde_json::to_value(settings).unwrap_or_default();
    flatten(String::new(), tree).into_iter().filter(|(_, value)| !value.is_null()).collect()
}

fn flatten(name: String, value: Value) -> Vec<(String, Value)> {
    let Value::Object(group) = value else { return vec![(name, value)] };
    let join = |key| if name.is_empty() { key } else { format!("{name}.{key}") };
    group.into_iter().flat_map(|(key, value)| flatten(join(key), value)).collect()
}

/// A whole number fits both a count and a length.
fn whole_if_possible(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(whole_if_possible).collect(),
        _ => value
            .as_f64()
            .filter(|number| number.fract() == 0.0 && number.abs() < 1e15)
            .map_or(value, |n| (n as i64).into()),
    }
}

/// A duration as a number of seconds.
pub(crate) mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(duration.as_secs_f64())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        Duration::try_from_secs_f64(f64::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
