//! What the doctor has found.

use std::fmt::{self, Display};

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct Findings {
    lines: Vec<String>,
    problems: usize,
}

impl Findings {
    pub fn ok(&mut self, part: &str, what: impl Display) {
        self.lines.push(format!("ok       {part}: {what}"));
    }

    /// The node will work, but perhaps not well.
    pub fn warning(&mut self, part: &str, what: impl Display, mend: impl Display) {
        self.lines.push(format!("warning  {part}: {what}\n         -> {mend}"));
    }

    pub fn problem(&mut self, part: &str, what: impl Display, mend: impl Display) {
        self.lines.push(format!("PROBLEM  {part}: {what}\n         -> {mend}"));
        self.problems += 1;
    }

    pub fn verdict(&self) -> Result<()> {
        ensure!(self.problems == 0, "found {} problem{}", self.problems, if self.problems == 1 { "" } else { "s" });
        Ok(())
    }
}

impl Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}
