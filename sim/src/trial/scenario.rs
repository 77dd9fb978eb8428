//! A trial as a file: the row, the parameters, what goes wrong, and what must come of it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use tomatobot::config::tree;

use super::referee::Score;
use crate::greenhouse::Settings;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// `pick` or `spray`, whose values stand wherever this gives none.
    extends: Option<String>,
    pub seed: Option<u64>,
    pub greenhouse: Settings,
    /// Parameters beyond those of sim/robot/node.yaml, and of launch/arm.yaml.
    pub node: Map<String, Value>,
    pub arm: Map<String, Value>,
    pub faults: Vec<Fault>,
    pub pass: BTreeMap<String, Limits>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub kind: Trouble,
    /// It strikes while the arm is on its way for the goal with this number, from 1.
    pub at_goal: usize,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    CameraStops,
    ArmStalls,
    NodeKilled,
    WorldReset,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    min: Option<f64>,
    max: Option<f64>,
}

fn shipped(name: &str) -> Option<&'static str> {
    match name {
        "pick" => Some(include_str!("../../scenarios/pick.yaml")),
        "spray" => Some(include_str!("../../scenarios/spray.yaml")),
        _ => None,
    }
}

fn values(text: &str) -> Result<Vec<(String, Value)>> {
    let file = tree::from_yaml(text)?;
    ensure!(file.is_object(), "it holds no scenario");
    Ok(tree::parameters(&file))
}

impl Scenario {
    /// `pick`, `spray`, or a file.
    pub fn open(name: &str) -> Result<Self> {
        let read = || {
            let own =
                values(&shipped(name).map_or_else(|| tomatobot::text::read(name.as_ref()), |text| Ok(text.into()))?)?;
            let base = tree::parse::<Self>(own.clone())?
                .extends
                .map(|base| values(shipped(&base).context("it can extend only pick or spray")?));
            let scenario: Self = tree::parse(base.transpose()?.into_iter().flatten().chain(own))?;
            let figures = Score::default().figures();
            match scenario.pass.keys().find(|name| !figures.contains_key(*name)) {
                Some(name) => anyhow::bail!("pass.{name} is none of {:?}", figures.keys().collect::<Vec<_>>()),
                None => Ok(scenario),
            }
        };
        read().with_context(|| format!("cannot use the scenario {name}"))
    }

    /// Each criterion, with what is wrong if it is not met.
    pub fn judge(&self, score: &Score) -> Vec<(&str, Option<String>)> {
        let figures = score.figures();
        let judge = |name: &str, &Limits { min, max }: &Limits| {
            let value = figures[name].as_f64().unwrap_or(f64::NAN);
            let (min, max) = (min.unwrap_or(f64::NEG_INFINITY), max.unwrap_or(f64::INFINITY));
            (!(min..=max).contains(&value)).then(|| format!("{name} is {value}, outside {min} to {max}"))
        };
        self.pass.iter().map(|(name, limits)| (&**name, judge(name, limits))).collect()
    }
}
