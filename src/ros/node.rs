//! The node's event loop.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use futures::{FutureExt, StreamExt};
use r2r::std_srvs::srv::SetBool;
use r2r::{log_error, log_info, log_warn};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::arm::{Arm, Ending};
use super::camera::Camera;
use super::health::{ArmState, Health};
use super::inputs::{self, Input};
use super::outputs::Outputs;
use super::parameters;
use super::worker::{Sight, Worker};
use crate::background::Background;
use crate::camera::{FrameError, Message, TransformTree};
use crate::config::Config;
use crate::dispatch::{Disabled, Dispatcher, Order};
use crate::perception::Detectors;
use crate::pipeline::Pipeline;

/// How often timeouts are checked when nothing else happens.
const TICK: Duration = Duration::from_millis(50);
/// A clock that is set back by less than this is being corrected, not reset.
const CLOCK_SLACK: Duration = Duration::from_millis(100);

/// Runs the node until SIGINT or SIGTERM. Its parameters and remappings are the process's `--ros-args`.
pub fn run() -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve())
}

async fn serve() -> Result<()> {
    let (mut interrupt, mut terminate, mut hang_up) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let mut ros = r2r::Node::create(r2r::Context::create()?, "tomatobot", "")?;
    let config = parameters::read(&ros)?;
    let mut node = Node::new(&mut ros, config.clone())?;
    tokio::spawn(ros.make_derived_parameter_handler(Arc::new(Mutex::new(parameters::ReadOnly(config))))?.0);
    let (mut inputs, _devices) = inputs::subscribe(&mut ros, &node.config)?;
    let _spinner = Background::start(move |go_on| {
        while go_on() {
            ros.spin_once(inputs::SPIN);
        }
    });
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);

    let work = async {
        loop {
            tokio::select! {
                biased;
                _ = interrupt.recv() => return Ok(()),
                _ = terminate.recv() => return Ok(()),
                _ = hang_up.recv() => return Ok(()),
                (target, ending) = node.arm.ended() => node.on_ending(target, ending),
                sight = node.worker.next() => node.on_sight(sight?)?,
                _ = ticks.tick() => node.on_tick()?,
                input = inputs.next() => match input {
                    Some(input) => node.on_input(input)?,
                    None => bail!("the ROS thread died"),
                },
            }
            // Whatever has arrived meanwhile may be a newer frame, or a request to stop.
            while let Some(Some(input)) = inputs.next().now_or_never() {
                node.on_input(input)?;
            }
            node.act()?;
        }
    };
    let outcome = work.await;
    node.shut_down(outcome).await
}

struct Node {
    config: Config,
    logger: String,
    clock: Arc<Mutex<r2r::Clock>>,
    latest_time: Duration,
    /// The capture that the worker has is from before a jump in time.
    worker_is_outdated: bool,
    can_pick: bool,
    tree: TransformTree,
    cameras: Vec<Camera>,
    /// The camera that the worker last got a capture from. They take turns.
    turn: usize,
    worker: Worker,
    pipeline: Pipeline,
    dispatcher: Dispatcher,
    arm: Arm,
    outputs: Outputs,
    health: Health,
}

impl Node {
    fn new(ros: &mut r2r::Node, config: Config) -> Result<Self> {
        let camera = |(name, camera)| Camera::new(name, camera, &config);
        let cameras = config.all_cameras().into_iter().map(camera).collect::<Result<_>>()?;
        let detectors = Detectors::open(&config.models, config.runtime())?;
        log_info!(ros.logger(), "running {} on {}", config.models.join(" and "), detectors.device());
        let mut classes = detectors.0.iter().flat_map(|detector| &detector.info().classes);
        Ok(Self {
            logger: ros.logger().into(),
            clock: ros.get_ros_clock(),
            latest_time: Duration::ZERO,
            worker_is_outdated: false,
            can_pick: classes.any(|class| config.pick.classes.iter().any(|picked| **picked == *class.name)),
            tree: TransformTree::default(),
            cameras,
            turn: 0,
            pipeline: Pipeline::new(config.clone()),
            dispatcher: Dispatcher::new(config.timeouts),
            arm: Arm::new(ros)?,
            outputs: Outputs::new(ros, &config)?,
            health: Health::new(ros, &config, detectors.device())?,
            worker: Worker::start(detectors, config.fruit_classes.clone()),
            config,
        })
    }

    /// The ROS time. Everything starts afresh if it has jumped back, as with a looping bag or a reset simulator.
    fn now(&mut self) -> Result<Duration> {
        let now = self.clock.lock().unwrap_or_else(std::sync::PoisonError::into_inner).get_now()?;
        if now + CLOCK_SLACK < self.latest_time {
            log_warn!(&self.logger, "time jumped back by {:.1?}: tracking restarts", self.latest_time - now);
            self.tree.restart();
            self.cameras.iter_mut().for_each(Camera::restart);
            self.pipeline.restart();
            self.dispatcher.time_jumped(now);
            self.worker_is_outdated = self.worker.is_busy();
        }
        self.latest_time = now;
        Ok(now)
    }

    fn on_input(&mut self, input: Input) -> Result<()> {
        let now = self.now()?;
        match input {
            Input::Camera(number, Ok(Message::Image(stream, image))) => {
                self.cameras[number].add_image(stream, image, now)
            }
            Input::Camera(number, Ok(Message::Info(stream, info))) => self.cameras[number].add_info(stream, &info),
            Input::Camera(number, Ok(Message::Transforms { transforms, is_static })) => {
                for transform in &transforms {
                    self.tree
                        .add(transform, is_static, now)
                        .unwrap_or_else(|cause| self.health.cameras[number].waiting(cause));
                }
            }
            Input::Camera(number, Err(cause)) => self.cameras[number].device_fault = Some(cause),
            Input::Heartbeat => self.dispatcher.heartbeat(now),
            Input::Enable(request) => {
                let outcome = self.set_enabled(request.message.data, now);
                let (Ok(message) | Err(message)) = outcome;
                log_info!(&self.logger, "{message}");
                if let Err(error) =
                    request.respond(SetBool::Response { success: outcome.is_ok(), message: message.into() })
                {
                    log_warn!(&self.logger, "cannot answer the request: {error}");
                }
            }
        }
        Ok(())
    }

    fn set_enabled(&mut self, enabled: bool, now: Duration) -> Result<&'static str, &'static str> {
        if !enabled {
            self.dispatcher.disable(Disabled::ByRequest);
            Ok("disabled")
        } else if self.config.workspace.is_none() {
            Err("not enabled: set the parameters workspace.min and workspace.max")
        } else if !self.can_pick {
            Err("not enabled: no model knows a class of pick.classes")
        } else {
            self.dispatcher.enable(now);
            Ok("enabled, for as long as ~/heartbeat is published")
        }
    }

    fn on_sight(&mut self, sight: Result<Sight, FrameError>) -> Result<()> {
        self.now()?;
        match sight {
            _ if std::mem::take(&mut self.worker_is_outdated) => {}
            Err(error) => self.health.cameras[self.turn].refused(error.to_string()),
            Ok(sight) => {
                let ids = self.pipeline.add(self.turn, &sight.frame, &sight.observations, sight.geometry.to_workspace);
                let age = self.now()?.saturating_sub(sight.frame.stamp());
                self.outputs.publish(self.turn, &sight, &ids, &self.pipeline, &self.config.world_frame)?;
                let health = &mut self.health.cameras[self.turn];
                match sight.frame.blindness() {
                    Some(cause) => health.refused(cause.into()),
                    None if age > self.config.max_frame_age => {
                        health.refused(format!("frames are {age:.1?} old when done, past max_frame_age"))
                    }
                    None => health.saw(age),
                }
            }
        }
        Ok(())
    }

    fn on_ending(&mut self, target: u64, ending: Ending) {
        self.dispatcher.finished();
        match ending {
            Ending::Picked => {
                self.health.picked += 1;
                log_info!(&self.logger, "picked target {target}");
            }
            Ending::NotPicked(cause) => {
                self.health.not_picked += 1;
                log_warn!(&self.logger, "target {target} was not picked: {cause}");
            }
            Ending::Fault(cause) => {
                self.health.not_picked += 1;
                self.dispatcher.disable(Disabled::ArmFault);
                log_error!(&self.logger, "disabled by a fault at target {target}: {cause}");
            }
        }
    }

    fn on_tick(&mut self) -> Result<()> {
        self.arm.check_connection();
        if self.health.is_due() {
            let arm = ArmState {
                disabled: self.dispatcher.disabled(),
                connected: self.arm.is_connected(),
                busy: self.dispatcher.is_busy(),
            };
            let now = self.now()?;
            self.health.publish(now, self.cameras.iter().map(Camera::fault), arm)?;
        }
        Ok(())
    }

    fn feed_worker(&mut self) {
        let (last, count) = (self.turn, self.cameras.len());
        for number in (1..=count).map(|step| (last + step) % count) {
            match self.cameras[number].capture(&self.tree) {
                Ok(Some(capture)) => {
                    self.turn = number;
                    return self.worker.give(capture);
                }
                Ok(None) => {}
                Err(cause) => self.health.cameras[number].waiting(cause),
            }
        }
    }

    /// Does whatever the last event has made due.
    fn act(&mut self) -> Result<()> {
        let now = self.now()?;
        if !self.worker.is_busy() {
            self.feed_worker();
        }
        match self.dispatcher.poll(now) {
            Some(Order::Cancel) => {
                let why = self.dispatcher.disabled().map_or("its time is up".into(), |why| why.to_string());
                log_warn!(&self.logger, "cancelling the goal: {why}");
                self.arm.cancel();
            }
            Some(Order::Abandon) => {
                log_error!(&self.logger, "disabled: {}", Disabled::ArmSilent);
                self.arm.abandon();
            }
            None => {}
        }
        if self.arm.is_connected()
            && let Some((goal, deadline)) = self.dispatcher.start(now, || self.pipeline.take_goal(now))
        {
            log_info!(&self.logger, "{goal}");
            self.arm.send(&goal, deadline);
        }
        Ok(())
    }

    /// Leaves no goal running, whatever ended the loop.
    async fn shut_down(&mut self, outcome: Result<()>) -> Result<()> {
        if let Err(error) = &outcome {
            let _ = self.health.publish_failure(self.latest_time, &format!("exiting: {error:#}"));
        }
        if self.dispatcher.is_busy() {
            self.arm.cancel();
            let Ok((target, ending)) = timeout(self.config.timeouts.cancel, self.arm.ended()).await else {
                return outcome.and(Err(Disabled::ArmSilent.into()));
            };
            self.on_ending(target, ending);
        }
        outcome
    }
}
