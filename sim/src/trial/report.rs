//! A trial's page, and its JUnit file.

use anyhow::Result;
use nalgebra::Point3;
use serde_json::json;
use tomatobot::report::{draw, render_page};

use super::referee::Score;
use super::supervisor::Supervisor;
use crate::greenhouse::{Greenhouse, Organ};

/// Each criterion, with what is wrong if it is not met.
pub type Verdicts<'a> = [(&'a str, Option<String>)];

const JUNIT: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="{{ name }}" tests="{{ verdicts|length }}" failures="{{ failures }}" time="{{ seconds }}">
{%- for criterion, failure in verdicts %}
  <testcase classname="{{ name }}" name="{{ criterion }}">{% if failure %}<failure message="{{ failure }}"/>{% endif %}</testcase>
{%- endfor %}
</testsuite>
"#;

pub fn junit(name: &str, verdicts: &Verdicts, seconds: f64) -> Result<String> {
    let failures = verdicts.iter().filter(|(_, failure)| failure.is_some()).count();
    let values = json!({"name": name, "verdicts": verdicts, "failures": failures, "seconds": seconds});
    Ok(minijinja::Environment::new().render_named_str("junit.xml", JUNIT, minijinja::value::Serde(values))?)
}

/// Each ripe fruit or spray target that was left, with what the node said of it from the nearest stops.
pub fn misses(house: &Greenhouse, supervisor: &Supervisor, [picks, sprays]: [bool; 2]) -> Vec<String> {
    let referee = &supervisor.machine.referee;
    let fruit = house
        .fruit
        .iter()
        .enumerate()
        .filter(|(index, fruit)| picks && fruit.class == "red" && !referee.crated.contains(index));
    let patches = house.patches.iter().enumerate().filter(|(index, _)| sprays && referee.doses[*index] == 0);
    let explain = |(_, organ): (usize, &Organ)| {
        let about = supervisor.decisions.iter().filter(|(stop, one)| {
            let place = Point3::new(one.position.x, one.position.y, one.position.z);
            (stop - organ.position.x).abs() < 0.22 && (place - organ.position).norm() < organ.radius.max(0.02)
        });
        let said: Vec<_> = about.map(|(_, one)| format!("{} ({})", one.skip, one.class_name)).collect();
        let (place, hidden) = (<[f64; 3]>::from(organ.position), 100.0 * house.hidden(organ, |_| true));
        format!(
            "{} at {place:.2?}, {hidden:.0}% hidden: {}",
            organ.class,
            if said.is_empty() { "not found".into() } else { said.join(", ") }
        )
    };
    let contacts = referee.contacts.iter().map(|((goal, what), how)| format!("goal {goal} touched {what} {how}"));
    fruit.chain(patches).map(explain).chain(contacts).collect()
}

pub fn page(
    name: &str,
    score: &Score,
    verdicts: &Verdicts,
    misses: &[String],
    supervisor: &Supervisor,
) -> Result<String> {
    let stills = supervisor.stills.iter().step_by(supervisor.stills.len() / 24 + 1);
    let pictures =
        stills.map(|still| Ok((&still.caption, draw::data_url(&still.image)?))).collect::<Result<Vec<_>>>()?;
    let figures: Vec<_> = score.figures().into_iter().collect();
    let values =
        json!({"name": name, "figures": figures, "verdicts": verdicts, "misses": misses, "pictures": pictures});
    Ok(render_page(include_str!("report.html"), values)?)
}
