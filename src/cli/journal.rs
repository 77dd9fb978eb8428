//! `journal`: treatments and harvest as tables, and a map of the rows.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use tomatobot::journal::{Kind, Records};
use tomatobot::report::render_rows;

#[derive(clap::Args)]
pub struct Journal {
    /// The journal [default: the robot's, in ~/.local/state/tomatobot]
    file: Option<PathBuf>,
    /// Write treatments and harvest as CSV and JSON, and map.html, into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the totals as JSON
    #[arg(long)]
    json: bool,
}

impl Journal {
    pub fn run(self) -> Result<()> {
        let path = self.file.map_or_else(|| Kind::Robot.usual_path(), Ok)?;
        let records = Records::read(&path)?;
        if let Some(folder) = &self.out {
            for (name, bytes) in [
                ("treatments.csv", records.treatments.csv()?),
                ("treatments.json", records.treatments.json()?),
                ("harvest.csv", records.harvest.csv()?),
                ("harvest.json", records.harvest.json()?),
                ("map.html", render_rows(&path.to_string_lossy(), &records)?.into()),
            ] {
                super::write_into(folder, name, bytes)?;
            }
        }
        let totals = if self.json { serde_json::to_string(&records.summary)? } else { records.summary.to_string() };
        Ok(writeln!(std::io::stdout(), "{totals}")?)
    }
}
