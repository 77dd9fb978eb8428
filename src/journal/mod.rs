//! The record of every goal, in SQLite. A goal is on disk before it is sent, so a crash forgets no dose.

mod change;
mod clock;
mod doses;
mod file;
mod records;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use nalgebra::Point3;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

pub use change::Sighting;
pub use clock::Moment;
pub use doses::{Dose, Doses};
pub use file::Kind;
pub use records::{Mapped, Records, Summary, Table};

use crate::config::Job;
use crate::dispatch::{Ending, Outcome};
use crate::plan::Goal;
use change::Change;
use clock::Clock;

/// Seconds until the next write: after a failure, with sightings waiting, and with only the clock to save.
const RETRY: f64 = 1.0;
const SIGHTINGS: f64 = 5.0;
const IDLE: f64 = 60.0;
/// No cooldown, cap or interval lasts longer, in seconds.
const LONGEST: f64 = 367.0 * 86_400.0;

/// A goal that is on disk.
pub struct Record {
    /// Its number there.
    pub id: i64,
    arm: String,
    dose: Option<Dose>,
}

/// A node's journal. Several nodes may share its file.
pub struct Journal {
    path: PathBuf,
    kind: Kind,
    node: String,
    /// The file, and this run's number in it.
    store: Option<(Connection, i64)>,
    fault: Option<String>,
    clock: Clock,
    /// The machine's clocks and the node's at the last tick, and the uptime at the last write.
    ticked: (Moment, Option<Duration>),
    written: f64,
    doses: Doses,
    /// The last goal whose dose, if it has one, is in `doses`.
    read_up_to: i64,
    in_crates: HashMap<String, u32>,
    changes: Vec<Change>,
    sightings: BTreeMap<u64, Sighting>,
    /// Square metres passed in this run while spraying was enabled.
    pub canopy: f64,
}

impl Journal {
    /// Opens or starts a journal. If that fails, [`Self::fault`] says why, and each second brings another try.
    pub fn open(path: PathBuf, kind: Kind, node: &str, moment: Moment) -> Self {
        let mut journal = Self {
            path,
            kind,
            node: node.into(),
            store: None,
            fault: None,
            clock: Clock::new(moment.clone()),
            written: moment.uptime,
            ticked: (moment, None),
            doses: Doses::default(),
            read_up_to: 0,
            in_crates: HashMap::new(),
            changes: Vec::new(),
            sightings: BTreeMap::new(),
            canopy: 0.0,
        };
        journal.save();
        journal
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Why nothing can be recorded, if that is so.
    pub fn fault(&self) -> Option<&str> {
        self.fault.as_deref()
    }

    /// What has been sprayed.
    pub fn doses(&self) -> &Doses {
        &self.doses
    }

    /// How many fruit an arm has picked since its crate was emptied.
    pub fn in_crate(&self, arm: &str) -> u32 {
        self.in_crates.get(arm).copied().unwrap_or(0)
    }

    /// Whether the last goal of an arm was for this job, and has no known end. A file that cannot tell may hold one.
    pub fn may_be_running(&self, arm: &str, job: Job) -> bool {
        let last = "SELECT kind = ?3 AND coalesce(outcome, ?4) = ?4 FROM goals JOIN runs ON run = runs.id
                    WHERE node = ?1 AND arm = ?2 ORDER BY goals.id DESC LIMIT 1";
        self.store.as_ref().is_none_or(|(store, _)| {
            let found =
                store.query_one(last, [&*self.node, arm, job.name(), &Ending::Unknown.word()], |row| row.get(0));
            found.optional().map_or(true, |found| found == Some(true))
        })
    }

    /// Lets time pass, and writes what has waited long enough. `now` is the node's clock.
    pub fn tick(&mut self, now: Duration, moment: Moment) {
        // A simulation's plants age no faster than its own clock, which may stand still.
        let simulated = self.ticked.1.map_or(0.0, |last| now.saturating_sub(last).as_secs_f64());
        self.clock.advance(&moment, if self.kind == Kind::Robot { f64::MAX } else { simulated });
        self.doses.now = self.clock.seconds;
        let wait = if self.fault.is_some() {
            RETRY
        } else if self.sightings.is_empty() {
            IDLE
        } else {
            SIGHTINGS
        };
        let is_due = (moment.uptime - self.written).abs() >= wait;
        self.ticked = (moment, Some(now));
        if is_due {
            self.save();
        }
    }

    /// Puts a goal on disk, with its target's place. Unless this gives a record, the goal must not be sent: the
    /// disk has failed, or another node has sprayed since the goal was planned.
    pub fn record(&mut self, goal: &Goal, place: (&str, Point3<f64>), dose: Option<Dose>) -> Option<Record> {
        let time = self.ticked.1.unwrap_or_default().as_secs_f64();
        let insert = |store: &Connection, run, others_sprayed: bool| {
            (!others_sprayed).then(|| change::insert(store, run, time, goal, place, dose.as_ref())).transpose()
        };
        // A goal does not wait for the map.
        let sightings = std::mem::take(&mut self.sightings);
        let id = self.write(insert);
        self.sightings = sightings;
        let id = id??;
        self.read_up_to = id;
        let dose = dose.map(|dose| Dose { record: id, ..dose });
        dose.iter().for_each(|dose| self.doses.add(dose.clone()));
        Some(Record { id, arm: goal.arm.clone(), dose })
    }

    /// Notes how a goal ended.
    pub fn finish(&mut self, record: &Record, outcome: Outcome) {
        let counts = match (&record.dose, outcome.ending) {
            (_, Ending::Done | Ending::Unknown) => true,
            (Some(_), ending) => ending != Ending::Rejected && !outcome.valve_stayed_shut,
            (None, _) => false,
        };
        match &record.dose {
            Some(dose) if !counts => self.doses.remove(dose),
            None if counts => *self.in_crates.entry(record.arm.clone()).or_default() += 1,
            _ => {}
        }
        self.change(Change::Ended { record: record.id, outcome, counts });
    }

    /// Notes whether a later view bore out a pick by this arm.
    pub fn check(&mut self, record: i64, arm: &str, is_gone: bool) {
        if let Some(count) = self.in_crates.get_mut(arm).filter(|_| !is_gone) {
            *count = count.saturating_sub(1);
        }
        self.change(Change::Checked { record, is_gone });
    }

    /// Notes that an arm has an empty crate.
    pub fn empty_crate(&mut self, arm: &str) {
        self.in_crates.remove(arm);
        self.change(Change::Emptied { arm: arm.into() });
    }

    /// Notes a target for the map. It is written within seconds.
    pub fn sight(&mut self, sighting: Sighting) {
        // The map can spare what a failed disk would pile up.
        if self.fault.is_none() {
            self.sightings.insert(sighting.target, sighting);
        }
    }

    /// Writes all that waits.
    pub fn save(&mut self) {
        self.write(|_, _, _| Ok(()));
    }

    fn change(&mut self, change: Change) {
        self.changes.push(change);
        self.save();
    }

    /// One transaction: all that waits, and `more`, which is told whether other nodes have sprayed since the last.
    fn write<T>(&mut self, more: impl FnOnce(&Connection, i64, bool) -> Result<T>) -> Option<T> {
        self.written = self.ticked.0.uptime;
        let written = self.try_write(more).with_context(|| format!("cannot write the journal {}", self.path.display()));
        self.fault = written
            .as_ref()
            .err()
            .map(|error| error.chain().take(2).map(|e| e.to_string()).collect::<Vec<_>>().join(": "));
        written.ok()
    }

    fn try_write<T>(&mut self, more: impl FnOnce(&Connection, i64, bool) -> Result<T>) -> Result<T> {
        let (store, run) = match self.store.take() {
            Some(open) => self.store.insert(open),
            None => {
                let opened = self.load()?;
                self.store.insert(opened)
            }
        };
        let transaction = store.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let others = read_doses(&transaction, self.read_up_to)?;
        let others_sprayed = !others.is_empty();
        for dose in others {
            // Another node's clock may be behind ours.
            self.read_up_to = dose.record;
            self.doses.add(Dose { clock: dose.clock.max(self.clock.seconds), ..dose });
        }
        self.changes.iter().try_for_each(|change| change.write(&transaction, &self.node))?;
        self.sightings.values().try_for_each(|sighting| sighting.write(&transaction, *run))?;
        transaction.prepare_cached("UPDATE runs SET canopy = ? WHERE id = ?")?.execute((self.canopy, *run))?;
        transaction.prepare_cached("UPDATE journal SET clock = ?")?.execute([serde_json::to_string(&self.clock)?])?;
        let result = more(&transaction, *run, others_sprayed)?;
        transaction.commit()?;
        self.changes.clear();
        self.sightings.clear();
        Ok(result)
    }

    /// Opens the file, takes up where it ends, and starts a run in it.
    fn load(&mut self) -> Result<(Connection, i64)> {
        let store = file::open_to_write(&self.path, self.kind, &serde_json::to_string(&self.clock)?)?;
        let doses = read_doses(&store, 0)?;
        let mut clock: Clock =
            serde_json::from_str(&store.query_one("SELECT clock FROM journal", [], |row| row.get::<_, String>(0))?)?;
        clock.advance(&self.ticked.0, if self.kind == Kind::Robot { f64::MAX } else { 0.0 });
        self.in_crates = store
            .prepare(
                "SELECT goals.arm, count(*) FROM goals JOIN runs ON run = runs.id
                 LEFT JOIN crates ON crates.node = runs.node AND crates.arm = goals.arm
                 WHERE runs.node = ? AND kind = 'pick' AND counts AND goals.id > coalesce(emptied_after, 0) GROUP BY 1",
            )?
            .query_map([&self.node], |row| row.try_into())?
            .collect::<rusqlite::Result<_>>()?;
        let run = store.prepare("INSERT INTO runs (node) VALUES (?)")?.insert([&self.node])?;
        self.read_up_to = doses.last().map_or(0, |dose| dose.record);
        doses.into_iter().filter(|dose| clock.seconds < dose.clock + LONGEST).for_each(|dose| self.doses.add(dose));
        (self.doses.now, self.clock) = (clock.seconds, clock);
        Ok((store, run))
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if !(self.sightings.is_empty() && self.changes.is_empty()) {
            self.save();
        }
    }
}

fn read_doses(store: &Connection, after: i64) -> Result<Vec<Dose>> {
    let mut query =
        store.prepare_cached("SELECT id, dose FROM goals WHERE id > ? AND dose NOT NULL AND counts ORDER BY id")?;
    let dose =
        |row: &rusqlite::Row| Ok(Dose { record: row.get(0)?, ..serde_json::from_str(&row.get::<_, String>(1)?)? });
    query.query_and_then([after], dose)?.collect()
}
