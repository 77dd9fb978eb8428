//! A journal's contents, for people.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::{Connection, Row};
use serde::Serialize;
use serde_json::Value;

use super::{Dose, file};
use crate::plan::Skip;

/// The map shows what was seen in this many seconds up to the newest sighting, as vines are shifted every week.
const MAP_PERIOD: f64 = 7.0 * 86_400.0;

/// Rows with named columns.
pub struct Table {
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
}

/// One target on the map.
pub struct Mapped {
    /// What it was called.
    pub class: String,
    /// Or else a flower or a leaf.
    pub is_fruit: bool,
    /// The frame of its position.
    pub frame: String,
    /// Its centre.
    pub position: [f64; 3],
    /// The word for why it got no goal; empty if it was due.
    pub skip: String,
}

/// All that a journal holds.
pub struct Records {
    /// Robot, simulation or replay.
    pub kind: String,
    /// A row for each spray goal.
    pub treatments: Table,
    /// A row for each pick goal.
    pub harvest: Table,
    /// The targets of the last week.
    pub map: Vec<Mapped>,
    /// The doses that count.
    pub doses: Vec<Dose>,
    /// The totals.
    pub summary: Summary,
}

/// What was picked and sprayed, and what was not.
#[derive(Default, Serialize)]
pub struct Summary {
    pick_goals: usize,
    picked: usize,
    products: BTreeMap<String, Use>,
    /// Targets with a treatment that did not get it, by the reason.
    missed: BTreeMap<String, usize>,
}

#[derive(Default, Serialize)]
struct Use {
    doses: usize,
    targets: usize,
    millilitres: f64,
    /// What the same rate over all the canopy that was passed would take.
    blanket_millilitres: f64,
}

impl Records {
    /// Reads a journal, also while a node writes it.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let (mut store, kind) = file::open_to_read(path)?;
            let store = store.transaction()?;
            let doses = super::read_doses(&store, 0)?;
            let mapped = |row: &Row| {
                let (class, is_fruit, frame, x, y, z, skip) = row.try_into()?;
                Ok(Mapped { class, is_fruit, frame, position: [x, y, z], skip })
            };
            let map: Vec<_> = store
                .prepare("SELECT class, is_fruit, frame, x, y, z, skip FROM sightings WHERE time >= (SELECT max(time) FROM sightings) - ?")?
                .query_map([MAP_PERIOD], mapped)?
                .collect::<rusqlite::Result<_>>()?;
            let treatments =
                "dose ->> 'product' AS product, dose ->> 'millilitres' AS dose_ml, dose ->> 'targets' AS targets,
                (dose ->> 'pre_harvest') / 86400.0 AS pre_harvest_days, counts AS sprayed";
            let harvest = "round(radius * 2000, 1) AS diameter_mm, counts AS picked, seen_gone";
            anyhow::Ok(Self {
                treatments: Table::of_goals(&store, &kind, "spray", treatments)?,
                harvest: Table::of_goals(&store, &kind, "pick", harvest)?,
                summary: Summary::of(&store, &doses, &map)?,
                kind,
                map,
                doses,
            })
        };
        read()
            .map_err(|error| anyhow::anyhow!("{error}"))
            .with_context(|| format!("cannot read the journal {}", path.display()))
    }
}

impl Table {
    fn of_goals(store: &Connection, kind: &str, job: &str, more: &str) -> Result<Self> {
        // Only a robot's clock tells the date.
        let time = if kind == "robot" { "strftime('%Y-%m-%dT%H:%M:%fZ', time, 'unixepoch')" } else { "round(time, 3)" };
        let mut query = store.prepare(&format!(
            "SELECT goals.id AS record, {time} AS time, node, arm, target, class, frame, round(x, 4) AS x, round(y, 4) AS y,
             round(z, 4) AS z, {more}, coalesce(outcome, 'unknown') AS outcome, coalesce(message, '') AS message
             FROM goals JOIN runs ON run = runs.id WHERE kind = ? ORDER BY goals.id"
        ))?;
        let columns: Vec<String> = query.column_names().map(String::from).collect();
        let cell = |row: &Row, index| {
            Ok(match row.get(index)? {
                rusqlite::types::Value::Integer(number) => number.into(),
                rusqlite::types::Value::Real(number) => number.into(),
                rusqlite::types::Value::Text(text) => text.into(),
                _ => Value::Null,
            })
        };
        let rows = query.query_map([job], |row| (0..columns.len()).map(|index| cell(row, index)).collect())?;
        Ok(Self { rows: rows.collect::<rusqlite::Result<_>>()?, columns })
    }

    /// With a header line. Text that a spreadsheet would take for a formula gets a quote in front.
    pub fn csv(&self) -> Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(&self.columns)?;
        for row in &self.rows {
            writer.write_record(row.iter().map(|cell| match cell {
                Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
                Value::String(text) => text.clone(),
                Value::Null => String::new(),
                number => number.to_string(),
            }))?;
        }
        Ok(writer.into_inner()?)
    }

    /// An array of objects.
    pub fn json(&self) -> Result<Vec<u8>> {
        let objects: Vec<BTreeMap<_, _>> = self.rows.iter().map(|row| self.columns.iter().zip(row).collect()).collect();
        Ok(serde_json::to_vec_pretty(&objects)?)
    }
}

impl Summary {
    fn of(store: &Connection, doses: &[Dose], map: &[Mapped]) -> Result<Self> {
        let (pick_goals, picked, canopy): (u32, u32, f64) = store.query_one(
            "SELECT count(*), coalesce(sum(counts), 0), (SELECT total(canopy) FROM runs) FROM goals WHERE kind = 'pick'",
            [],
            |row| row.try_into(),
        )?;
        let mut summary = Self { pick_goals: pick_goals as usize, picked: picked as usize, ..Self::default() };
        let mut footprints = BTreeMap::<&str, f64>::new();
        for dose in doses {
            let (used, footprint) = (
                summary.products.entry(dose.product.clone()).or_default(),
                footprints.entry(&dose.product).or_default(),
            );
            (used.doses, used.targets) = (used.doses + 1, used.targets + dose.targets);
            used.millilitres += dose.millilitres;
            *footprint += dose.footprint;
            used.blanket_millilitres = canopy * used.millilitres / *footprint;
        }
        let no_miss = [Skip::Dosed, Skip::InProgress, Skip::NoTreatment, Skip::ReportOnly].map(Skip::word);
        for target in map.iter().filter(|target| !target.is_fruit && !no_miss.contains(&target.skip)) {
            *summary
                .missed
                .entry(if target.skip.is_empty() { "passed".into() } else { target.skip.clone() })
                .or_default() += 1;
        }
        Ok(summary)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} fruit picked, in {} goals", self.picked, self.pick_goals)?;
        for (product, Use { doses, targets, millilitres, blanket_millilitres }) in &self.products {
            write!(f, "\n{product}: {millilitres:.1} ml in {doses} doses on {targets} targets")?;
            write!(f, ", {:.1}% of blanket spraying", 100.0 * millilitres / blanket_millilitres)?;
        }
        if !(self.products.is_empty() && self.missed.is_empty()) {
            write!(f, "\n{} spray targets missed", self.missed.values().sum::<usize>())?;
            self.missed.iter().try_for_each(|(reason, count)| write!(f, "; {reason}: {count}"))?;
        }
        Ok(())
    }
}
