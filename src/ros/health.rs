//! `/diagnostics` (REP 107), which tells "no fruit" from "cannot see".

use std::time::{Duration, Instant};

use r2r::diagnostic_msgs::msg::{DiagnosticArray, DiagnosticStatus, KeyValue};
use r2r::{Publisher, QosProfile};

use super::camera::{SILENCE, below};
use super::log::Logger;
use super::messages::header;
use crate::config::{Config, Job};
use crate::dispatch::Disabled;
use crate::pipeline::Pipeline;
use crate::plan::Skip;

const OK: u8 = DiagnosticStatus::OK as u8;
const WARN: u8 = DiagnosticStatus::WARN as u8;
const ERROR: u8 = DiagnosticStatus::ERROR as u8;
const PERIOD: Duration = Duration::from_millis(500);
/// A lasting fault is logged again after this long.
const LOG_AGAIN: Duration = Duration::from_secs(10);

/// How one camera's frames have fared.
#[derive(Default)]
pub struct Eyesight {
    /// Its part's name in the diagnostics.
    part: String,
    /// When a usable frame last came through.
    saw: Option<Instant>,
    /// Why the last attempt at a frame failed, and when.
    problem: Option<(String, Instant)>,
    /// Since the last report: the age of each frame when its targets were out, and how many frames were bad.
    latencies: Vec<Duration>,
    refused: usize,
}

impl Eyesight {
    pub fn saw(&mut self, latency: Duration) {
        self.saw = Some(Instant::now());
        self.latencies.push(latency);
    }

    /// Frames are held up, which is a fault only if it lasts.
    pub fn waiting(&mut self, cause: String) {
        self.problem = Some((cause, Instant::now()));
    }

    /// A frame was of no use.
    pub fn refused(&mut self, cause: String) {
        self.refused += 1;
        self.waiting(cause);
    }

    fn verdict(&self, fault: Option<String>) -> (u8, String) {
        let problem = self.problem.as_ref().filter(|(_, at)| at.elapsed() <= SILENCE).map(|(cause, _)| cause.clone());
        if self.saw.is_none_or(|saw| saw.elapsed() > SILENCE) {
            (
                ERROR,
                format!(
                    "blind: {}",
                    fault.or(problem).unwrap_or("no frame has come through in the last second".into())
                ),
            )
        } else if let Some(cause) = problem.filter(|_| self.refused > 0) {
            (WARN, format!("refused {} frames: {cause}", self.refused))
        } else {
            (OK, "seeing".into())
        }
    }
}

pub struct Health {
    publisher: Publisher<DiagnosticArray>,
    name: String,
    logger: Logger,
    device: String,
    published: Instant,
    logged: Instant,
    pub cameras: Vec<Eyesight>,
    /// For each arm, how many goals were done and how many not.
    pub goals: Vec<[usize; 2]>,
}

impl Health {
    pub fn new(node: &mut r2r::Node, logger: &Logger, config: &Config, device: &str) -> r2r::Result<Self> {
        let eyesight = |(name, _)| Eyesight { part: below(name, "camera"), ..Eyesight::default() };
        Ok(Self {
            publisher: node.create_publisher("/diagnostics", QosProfile::default())?,
            name: node.fully_qualified_name()?.trim_start_matches('/').into(),
            logger: logger.clone(),
            device: device.into(),
            published: Instant::now(),
            // Discovery takes a moment, and is no fault.
            logged: Instant::now().checked_sub(LOG_AGAIN - 3 * SILENCE).unwrap_or_else(Instant::now),
            cameras: config.all_cameras().into_iter().map(eyesight).collect(),
            goals: vec![[0; 2]; config.all_arms().len()],
        })
    }

    pub fn is_due(&self) -> bool {
        self.published.elapsed() >= PERIOD
    }

    /// `faults` is what is wrong with each camera's topics, which explains blindness best if there is anything.
    /// `unserved` is a job that each arm has no server for.
    pub fn publish(
        &mut self,
        now: Duration,
        faults: impl Iterator<Item = Option<String>>,
        unserved: impl Iterator<Item = Option<Job>>,
        pipeline: &Pipeline,
    ) -> r2r::Result<()> {
        let mut status: Vec<_> =
            self.cameras.iter().zip(faults).map(|(camera, fault)| self.camera_status(camera, fault)).collect();
        status.push(self.journal_status(pipeline));
        if self.logged.elapsed() >= LOG_AGAIN {
            for part in status.iter().filter(|status| status.level == ERROR) {
                self.logger.warn(format!("{}: {}", part.hardware_id, part.message));
                self.logged = Instant::now();
            }
        }
        status.extend(unserved.enumerate().map(|(arm, job)| self.arm_status(arm, pipeline, job)));
        self.cameras.iter_mut().for_each(|camera| (camera.latencies, camera.refused) = (Vec::new(), 0));
        self.published = Instant::now();
        self.publisher.publish(&DiagnosticArray { header: header("", now), status })
    }

    /// Says why the node is about to exit.
    pub fn publish_failure(&self, now: Duration, cause: &str) -> r2r::Result<()> {
        let status = self.cameras.iter().map(|camera| self.status(&camera.part, ERROR, cause.into(), &[])).collect();
        self.publisher.publish(&DiagnosticArray { header: header("", now), status })
    }

    fn camera_status(&self, camera: &Eyesight, fault: Option<String>) -> DiagnosticStatus {
        let (level, message) = camera.verdict(fault);
        let rate = camera.latencies.len() as f64 / self.published.elapsed().as_secs_f64();
        let worst =
            camera.latencies.iter().max().map_or("-".into(), |latency| format!("{:.1}", latency.as_secs_f64() * 1e3));
        let values =
            [("frames_per_second", format!("{rate:.1}")), ("worst_latency_ms", worst), ("device", self.device.clone())];
        self.status(&camera.part, level, message, &values)
    }

    fn arm_status(&self, number: usize, pipeline: &Pipeline, unserved: Option<Job>) -> DiagnosticStatus {
        let (arm, disabled, is_busy) = pipeline.arm(number);
        let is_full = arm.config.fruit_crate.as_ref().is_some_and(|own| arm.in_crate >= own.capacity);
        let (level, message) = match (disabled, unserved) {
            (Some(Disabled::ByRequest), _) => (OK, Disabled::ByRequest.to_string()),
            (Some(why), _) => (ERROR, format!("disabled: {why}")),
            _ if arm.is_dry => (ERROR, format!("not spraying: {}", Skip::TankEmpty)),
            (_, Some(job)) => {
                (WARN, format!("enabled, but nothing serves the action {}", below(&arm.name, job.name())))
            }
            _ if is_full => (WARN, format!("not picking: {}", Skip::CrateFull)),
            _ => (OK, if is_busy { "working" } else { "enabled" }.into()),
        };
        let [done, not_done] = self.goals[number].map(|count| count.to_string());
        let values = [("goals_done", done), ("goals_not_done", not_done), ("in_crate", arm.in_crate.to_string())];
        self.status(&below(&arm.name, "arm"), level, message, &values)
    }

    fn journal_status(&self, pipeline: &Pipeline) -> DiagnosticStatus {
        let is_lost = pipeline.decisions().iter().any(|decision| decision.skip == Some(Skip::NoLastingFrame));
        let (level, message) = match pipeline.journal().fault() {
            Some(fault) => (ERROR, format!("no goals: {fault}")),
            None if is_lost => {
                (ERROR, format!("{} (journal.frame is {})", Skip::NoLastingFrame, pipeline.config().journal.frame))
            }
            None => (OK, "recording".into()),
        };
        self.status("journal", level, message, &[("path", pipeline.journal().path().display().to_string())])
    }

    fn status(&self, part: &str, level: u8, message: String, values: &[(&str, String)]) -> DiagnosticStatus {
        let values = values.iter().map(|(key, value)| KeyValue { key: (*key).into(), value: value.clone() }).collect();
        DiagnosticStatus { level, name: format!("{}: {part}", self.name), message, hardware_id: part.into(), values }
    }
}
