//! `/diagnostics` (REP 107), which tells "no fruit" from "cannot see".

use std::time::{Duration, Instant};

use r2r::diagnostic_msgs::msg::{DiagnosticArray, DiagnosticStatus, KeyValue};
use r2r::{Publisher, QosProfile};

use super::camera::{SILENCE, below};
use super::messages::header;
use crate::config::Config;
use crate::dispatch::Disabled;

const OK: u8 = DiagnosticStatus::OK as u8;
const WARN: u8 = DiagnosticStatus::WARN as u8;
const ERROR: u8 = DiagnosticStatus::ERROR as u8;
const PERIOD: Duration = Duration::from_millis(500);
/// A lasting fault is logged again after this long.
const LOG_AGAIN: Duration = Duration::from_secs(10);

/// The state of the arm's side.
pub struct ArmState {
    pub disabled: Option<Disabled>,
    pub connected: bool,
    pub busy: bool,
}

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
    logger: String,
    device: String,
    published: Instant,
    logged: Instant,
    pub cameras: Vec<Eyesight>,
    pub picked: usize,
    pub not_picked: usize,
}

impl Health {
    pub fn new(node: &mut r2r::Node, config: &Config, device: &str) -> r2r::Result<Self> {
        let eyesight = |(name, _)| Eyesight { part: below(name, "camera"), ..Eyesight::default() };
        Ok(Self {
            publisher: node.create_publisher("/diagnostics", QosProfile::default())?,
            name: node.fully_qualified_name()?.trim_start_matches('/').into(),
            logger: node.logger().into(),
            device: device.into(),
            published: Instant::now(),
            // Discovery takes a moment, and is no fault.
            logged: Instant::now().checked_sub(LOG_AGAIN - 3 * SILENCE).unwrap_or_else(Instant::now),
            cameras: config.all_cameras().into_iter().map(eyesight).collect(),
            picked: 0,
            not_picked: 0,
        })
    }

    pub fn is_due(&self) -> bool {
        self.published.elapsed() >= PERIOD
    }

    /// `faults` is what is wrong with each camera's topics, which explains blindness best if there is anything.
    pub fn publish(
        &mut self,
        now: Duration,
        faults: impl Iterator<Item = Option<String>>,
        arm: ArmState,
    ) -> r2r::Result<()> {
        let mut status: Vec<_> =
            self.cameras.iter().zip(faults).map(|(camera, fault)| self.camera_status(camera, fault)).collect();
        if self.logged.elapsed() >= LOG_AGAIN {
            for blind in status.iter().filter(|status| status.level == ERROR) {
                r2r::log_warn!(&self.logger, "{} is {}", blind.hardware_id, blind.message);
                self.logged = Instant::now();
            }
        }
        status.push(self.arm_status(arm));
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

    fn arm_status(&self, arm: ArmState) -> DiagnosticStatus {
        let (level, message) = match arm.disabled {
            Some(Disabled::ByRequest) => (OK, Disabled::ByRequest.to_string()),
            Some(why) => (ERROR, format!("disabled: {why}")),
            None if !arm.connected => (WARN, "enabled, but nothing serves the action pick".into()),
            None => (OK, if arm.busy { "picking" } else { "enabled" }.into()),
        };
        self.status(
            "arm",
            level,
            message,
            &[("picked", self.picked.to_string()), ("not_picked", self.not_picked.to_string())],
        )
    }

    fn status(&self, part: &str, level: u8, message: String, values: &[(&str, String)]) -> DiagnosticStatus {
        let values = values.iter().map(|(key, value)| KeyValue { key: (*key).into(), value: value.clone() }).collect();
        DiagnosticStatus { level, name: format!("{}: {part}", self.name), message, hardware_id: part.into(), values }
    }
}
