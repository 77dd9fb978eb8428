//! Opening a journal's file, and telling it from any other.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

const FORMAT: i32 = 1;
/// "TBOT".
const APPLICATION_ID: i32 = 0x5442_4f54;
/// How long another process may hold the file.
const PATIENCE: Duration = Duration::from_secs(1);

/// Whose goals a journal holds. The three never share one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A node on the wall clock.
    Robot,
    /// A node on `/clock`.
    Simulation,
    /// `replay`.
    Replay,
}

impl Kind {
    /// As in the file.
    pub fn name(self) -> &'static str {
        ["robot", "simulation", "replay"][self as usize]
    }

    /// Where its journal is unless a parameter says otherwise.
    pub fn usual_path(self) -> Result<PathBuf> {
        let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let state = named.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        Ok(state
            .context("there is no home folder: set journal.path")?
            .join(format!("tomatobot/{}.sqlite", self.name())))
    }
}

/// Opens a journal of this kind, or starts one whose clock is `clock`.
pub fn open_to_write(path: &Path, kind: Kind, clock: &str) -> Result<Connection> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let mut store = Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI)?;
    store.busy_timeout(PATIENCE)?;
    // A rollback journal keeps all records in the one file. EXTRA makes a commit outlast a power cut.
    store.pragma_update(None, "synchronous", if kind == Kind::Replay { "OFF" } else { "EXTRA" })?;
    let change = store.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if change.query_one("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))? {
        change.execute_batch(include_str!("schema.sql"))?;
        change.execute("INSERT INTO journal VALUES (?, ?)", [kind.name(), clock])?;
        change.pragma_update(None, "application_id", APPLICATION_ID)?;
        change.pragma_update(None, "user_version", FORMAT)?;
    }
    let found = kind_of(&change)?;
    ensure!(found == kind.name(), "it is a {found}'s journal, and this is a {}: set another journal.path", kind.name());
    change.commit()?;
    Ok(store)
}

/// Opens a journal that exists, with its kind. It is written only to undo a commit that a kill cut short.
pub fn open_to_read(path: &Path) -> Result<(Connection, String)> {
    path.metadata()?;
    let store = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    kind_of(&store).map(|kind| (store, kind))
}

fn kind_of(store: &Connection) -> Result<String> {
    let number = |name| store.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    ensure!(number("application_id")? == APPLICATION_ID, "it is not a tomatobot journal");
    let format = number("user_version")?;
    ensure!(format == FORMAT, "it has format {format}, and this release reads format {FORMAT}");
    Ok(store.query_one("SELECT kind FROM journal", [], |row| row.get(0))?)
}
