//! Each way in which a journal's file changes.

use nalgebra::Point3;
use rusqlite::{Connection, Result, params};

use super::Dose;
use crate::dispatch::Outcome;
use crate::plan::{Goal, Skip};

/// A target as it was last seen, for the map.
pub struct Sighting {
    /// Its id in this run.
    pub target: u64,
    /// The node's clock, in seconds.
    pub time: f64,
    /// What it is called.
    pub class: std::sync::Arc<str>,
    /// A fruit and a leaf can be in one place.
    pub is_fruit: bool,
    /// The lasting frame, if that is known.
    pub frame: String,
    /// Its centre there.
    pub position: Point3<f64>,
    /// In metres.
    pub radius: f64,
    /// Why it gets no goal, if so.
    pub skip: Option<Skip>,
}

pub enum Change {
    Ended { record: i64, outcome: Outcome, counts: bool },
    Checked { record: i64, is_gone: bool },
    Emptied { arm: String },
}

impl Change {
    pub fn write(&self, store: &Connection, node: &str) -> Result<()> {
        match self {
            Self::Ended { record, outcome, counts } => store.execute(
                "UPDATE goals SET outcome = ?, message = ?, counts = ? WHERE id = ?",
                params![outcome.ending.word(), outcome.message, counts, record],
            ),
            Self::Checked { record, is_gone } => {
                store.execute("UPDATE goals SET seen_gone = ?1, counts = ?1 WHERE id = ?2", params![is_gone, record])
            }
            Self::Emptied { arm } => store.execute(
                "REPLACE INTO crates VALUES (?, ?, (SELECT coalesce(max(id), 0) FROM goals))",
                params![node, arm],
            ),
        }
        .map(drop)
    }
}

impl Sighting {
    /// Replaces what earlier runs saw in its place.
    pub(super) fn write(&self, store: &Connection, run: i64) -> Result<()> {
        let Self { target, time, class, is_fruit, frame, position: at, radius, skip } = self;
        store
            .prepare_cached(
                "DELETE FROM sightings WHERE frame = ?1 AND CAST(x AS INTEGER) = CAST(?2 AS INTEGER)
                 AND y BETWEEN ?3 - ?5 AND ?3 + ?5 AND abs(x - ?2) < ?5 AND abs(z - ?4) < ?5 AND is_fruit = ?6 AND run != ?7",
            )?
            .execute(params![frame, at.x, at.y, at.z, radius, is_fruit, run])?;
        store
            .prepare_cached("REPLACE INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![
                run,
                *target as i64,
                time,
                &**class,
                is_fruit,
                frame,
                at.x,
                at.y,
                at.z,
                radius,
                skip.map(Skip::word).unwrap_or_default()
            ])
            .map(drop)
    }
}

/// Adds a goal whose target is at this place of this frame, and gives its number.
pub fn insert(
    store: &Connection,
    run: i64,
    time: f64,
    goal: &Goal,
    (frame, at): (&str, Point3<f64>),
    dose: Option<&Dose>,
) -> anyhow::Result<i64> {
    let Goal { arm, target, class, radius, task, .. } = goal;
    let dose = dose.map(serde_json::to_string).transpose()?;
    let mut insert = store.prepare_cached(
        "INSERT INTO goals (run, arm, kind, time, target, class, frame, x, y, z, radius, dose)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    Ok(insert.insert(params![
        run,
        arm,
        task.job().name(),
        time,
        *target as i64,
        class,
        frame,
        at.x,
        at.y,
        at.z,
        radius,
        dose
    ])?)
}
