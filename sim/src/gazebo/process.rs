//! Child processes that never outlive us.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};

/// It is killed when dropped, and by the kernel if we are.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Its output is added to `log`.
    pub fn start(command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::options()
            .create(true)
            .append(true)
            .open(log)
            .with_context(|| format!("cannot write {}", log.display()))?;
        // SAFETY: prctl allocates nothing and takes no lock, so it may run between fork and exec.
        #[expect(unsafe_code)]
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let child = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn();
        Ok(Self {
            child: child.with_context(|| format!("cannot start {}", command.get_program().display()))?,
            log: log.into(),
        })
    }

    /// Fails if it has ended, or has logged a line with `bad` in it.
    pub fn check(&mut self, bad: Option<&str>) -> Result<()> {
        let log = || std::fs::read_to_string(&self.log).unwrap_or_default();
        if let Some(status) = self.child.try_wait()? {
            bail!("{} ends with {status}: {}", self.log.display(), log().lines().last().unwrap_or_default());
        }
        match bad.and_then(|bad| log().lines().find(|line| line.contains(bad)).map(String::from)) {
            Some(line) => bail!("{}: {line}", self.log.display()),
            None => Ok(()),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
