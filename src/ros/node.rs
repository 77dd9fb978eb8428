//! The node's event loop.

use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures::future::select_all;
use futures::{FutureExt, StreamExt};
use r2r::std_srvs::srv::{SetBool, Trigger};
use r2r::tomatobot_msgs::msg::Refinement;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::camera::Camera;
use super::health::Health;
use super::inputs::{self, ArmNews, Input};
use super::link::{self, Link};
use super::log::Logger;
use super::outputs::Outputs;
use super::runtime::{self, Clock};
use super::worker::{Look, Worker};
use super::{messages, parameters};
use crate::camera::{FrameError, Message, Transform, TransformTree, has_jumped_back};
use crate::config::Config;
use crate::dispatch::{Disabled, Ending, Outcome};
use crate::journal::{Journal, Kind, Moment};
use crate::perception::Detectors;
use crate::pipeline::{Order, Pipeline, State};
use crate::world::{DepthView, Sight};

pub const NAME: &str = "tomatobot";
/// How often timeouts are checked when nothing else happens.
const TICK: Duration = Duration::from_millis(50);
/// The plan is repeated after this long without a frame.
const PLAN_PERIOD: Duration = Duration::from_millis(500);

/// Runs the node until SIGINT or SIGTERM. Its parameters and remappings are the process's `--ros-args`.
pub fn run() -> Result<()> {
    runtime::block_on(serve())
}

async fn serve() -> Result<()> {
    let mut stop = pin!(runtime::stop_signal()?);
    let mut ros = r2r::Node::create(super::arguments::context()?, NAME, "")?;
    let config = Config::from_parameters(parameters::given(&ros))?;
    let mut node = Node::new(&mut ros, config.clone())?;
    let (inputs, _devices) = inputs::subscribe(&mut ros, &config)?;
    let changes = parameters::serve(&mut ros, config, Config::with)?.map(|config| Input::Config(config.into()));
    let (mut inputs, _spinner) = (futures::stream::select(inputs, changes), runtime::spin(ros));
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);

    let work = async {
        loop {
            tokio::select! {
                biased;
                () = &mut stop => return Ok(()),
                (arm, outcome) = next_outcome(&mut node.links) => node.on_outcome(arm, outcome),
                look = node.worker.next() => node.on_look(look?)?,
                _ = ticks.tick() => node.on_tick()?,
                input = inputs.next() => match input {
                    Some(input) => node.on_input(input),
                    None => bail!("the ROS thread died"),
                },
            }
            // Whatever has arrived meanwhile may be a newer frame, or a request to stop.
            while let Some(Some(input)) = inputs.next().now_or_never() {
                node.on_input(input);
            }
            node.act()?;
        }
    };
    let outcome = work.await;
    node.shut_down(outcome).await
}

async fn next_outcome(links: &mut [Link]) -> (usize, Outcome) {
    let (outcome, arm, _) = select_all(links.iter_mut().map(|link| link.ended().boxed_local())).await;
    (arm, outcome)
}

struct Node {
    logger: Logger,
    clock: Clock,
    latest_time: Duration,
    /// The capture that the worker has is from before a jump in time.
    worker_is_outdated: bool,
    classes: Vec<String>,
    tree: TransformTree,
    cameras: Vec<Camera>,
    /// The camera that the worker last got a capture from. They take turns.
    turn: usize,
    worker: Worker,
    pipeline: Pipeline,
    links: Vec<Link>,
    outputs: Outputs,
    /// The last state that was published and when, unless a frame has come since.
    told: Option<(State, Instant)>,
    health: Health,
}

impl Node {
    fn new(ros: &mut r2r::Node, config: Config) -> Result<Self> {
        let camera = |(name, camera)| Camera::new(name, camera, &config);
        let cameras = config.all_cameras().into_iter().map(camera).collect::<Result<_>>()?;
        let logger = Logger::of(ros)?;
        let mut detectors = Detectors::open(&config.models, config.runtime())?;
        detectors.configure(&config)?;
        logger.info(format!("running {} on {}", config.models.join(" and "), detectors.device()));
        let journal = open_journal(&config, &ros.fully_qualified_name()?)?;
        let link = |(name, arm): (String, _)| {
            let jobs = link::jobs(&arm, &config);
            let unended: Vec<_> = jobs.iter().copied().filter(|&job| journal.may_be_running(&name, job)).collect();
            Link::new(ros, &name, &jobs, &unended)
        };
        Ok(Self {
            links: config.all_arms().into_iter().map(link).collect::<r2r::Result<_>>()?,
            clock: Clock::of(ros),
            latest_time: Duration::ZERO,
            worker_is_outdated: false,
            classes: detectors.classes(),
            tree: TransformTree::default(),
            cameras,
            turn: 0,
            outputs: Outputs::new(ros, &config)?,
            told: None,
            health: Health::new(ros, &logger, &config, detectors.device())?,
            worker: Worker::start(detectors, config.fruit_classes.clone()),
            pipeline: Pipeline::new(config, journal),
            logger,
        })
    }

    /// The ROS time. Everything starts afresh if it has jumped back, as with a looping bag or a reset simulator.
    fn now(&mut self) -> Duration {
        let now = self.clock.now();
        if has_jumped_back(self.latest_time, now) {
            self.logger.warn(format!("time jumped back by {:.1?}: tracking restarts", self.latest_time - now));
            self.tree.restart();
            self.cameras.iter_mut().for_each(Camera::restart);
            self.pipeline.time_jumped(now);
            self.worker_is_outdated = self.worker.is_busy();
        }
        self.latest_time = now;
        now
    }

    fn on_input(&mut self, input: Input) {
        let now = self.now();
        match input {
            Input::Camera(number, Ok(Message::Transforms { transforms, is_static })) => {
                self.on_transforms(number, &transforms, is_static, now);
            }
            Input::Camera(number, message) => self.cameras[number].hear(message, now),
            Input::Heartbeat => self.pipeline.heartbeat(now),
            Input::Enable(request) => {
                let outcome = self.set_enabled(request.message.data, now);
                let success = outcome.is_ok();
                let (Ok(message) | Err(message)) = outcome;
                self.logger.info(&message);
                self.note_answer(request.respond(SetBool::Response { success, message }));
            }
            Input::Config(config) => self.pipeline.reconfigure(*config),
            Input::Arm(arm, ArmNews::Statuses(job, statuses)) => {
                self.links[arm].set_statuses(job, statuses);
                self.update_server(arm, now);
            }
            Input::Arm(arm, ArmNews::Reach(reach)) => {
                self.cameras.iter_mut().for_each(|camera| camera.want(&reach.frame));
                self.pipeline.set_reach(arm, reach);
            }
            Input::Arm(arm, ArmNews::Tank(millilitres)) => self.pipeline.set_tank(arm, millilitres),
            Input::Arm(arm, ArmNews::CrateEmptied(request)) => {
                self.pipeline.empty_crate(arm);
                self.note_answer(request.respond(Trigger::Response { success: true, message: String::new() }));
            }
        }
    }

    fn note_answer(&self, sent: r2r::Result<()>) {
        sent.unwrap_or_else(|error| self.logger.warn(format!("cannot answer the request: {error}")));
    }

    fn on_transforms(&mut self, camera: usize, transforms: &[Transform], is_static: bool, now: Duration) {
        for transform in transforms {
            self.tree.add(transform, is_static, now).unwrap_or_else(|cause| self.health.cameras[camera].waiting(cause));
        }
        let config = self.pipeline.config();
        if let Ok((Some(stamp), pose)) = self.tree.latest(&config.world_frame, &config.trolley.frame) {
            self.pipeline.move_trolley(stamp, pose);
        }
    }

    fn set_enabled(&mut self, enabled: bool, now: Duration) -> Result<String, String> {
        if !enabled {
            self.pipeline.disable();
            return Ok("disabled".into());
        }
        let config = self.pipeline.config();
        let has_work = config.sprays() || config.pick.classes.iter().any(|class| self.classes.contains(class));
        let enabled =
            if has_work { self.pipeline.enable(now) } else { Err("no model knows a class of pick.classes".into()) };
        enabled
            .map(|()| "enabled, for as long as ~/heartbeat is published".into())
            .map_err(|why| format!("not enabled: {why}"))
    }

    fn on_look(&mut self, look: Result<(Look, DepthView), FrameError>) -> Result<()> {
        self.now();
        match look {
            _ if std::mem::take(&mut self.worker_is_outdated) => {}
            Err(error) => self.health.cameras[self.turn].refused(error.to_string()),
            Ok((look, view)) => {
                let (camera, Look { frame, observations, geometry }) = (self.turn, &look);
                // The worker starts on the next frame while this one is planned.
                self.feed_worker();
                let ids = self.pipeline.add(camera, Sight { frame, observations, view, frames: &geometry.frames });
                self.outputs.publish(camera, &look, &ids, &self.pipeline)?;
                self.told = None;
                let (age, health) = (self.clock.now().saturating_sub(frame.stamp()), &mut self.health.cameras[camera]);
                match frame.blindness() {
                    Some(cause) => health.refused(cause.into()),
                    None if age > self.pipeline.config().max_frame_age => {
                        health.refused(format!("frames are {age:.1?} old when done, past max_frame_age"))
                    }
                    None => health.saw(age),
                }
            }
        }
        Ok(())
    }

    fn on_outcome(&mut self, arm: usize, outcome: Outcome) {
        let (now, is_done) = (self.now(), outcome.ending == Ending::Done);
        let target = self.pipeline.arm(arm).0.at_work.as_ref().map_or(0, |(goal, _)| goal.target);
        let line = format!("target {target}: {} {}", outcome.ending.word(), outcome.message);
        self.health.goals[arm][usize::from(!is_done)] += 1;
        self.pipeline.finish(arm, outcome, now);
        match self.pipeline.arm(arm).1 {
            _ if is_done => self.logger.info(&line),
            None | Some(Disabled::ByRequest) => self.logger.warn(&line),
            Some(why) => self.logger.error(format!("{line}; disabled: {why}")),
        }
    }

    fn update_server(&mut self, arm: usize, now: Duration) {
        let link = &mut self.links[arm];
        let (is_served, is_occupied) = (link.check_servers(), link.is_occupied(&self.pipeline.config().timeouts));
        self.pipeline.set_server(arm, is_served, is_occupied, now);
    }

    fn on_tick(&mut self) -> Result<()> {
        let now = self.now();
        for arm in 0..self.links.len() {
            self.update_server(arm, now);
            if self.pipeline.world().velocity(self.pipeline.config()).is_some() && self.links[arm].cancel_other_picks()
            {
                self.logger.warn("cancelling a pick that is not ours: the trolley is moving");
            }
            if self.links[arm].is_lost() {
                self.links[arm].cancel();
                self.links[arm].settle();
                self.on_outcome(arm, Outcome { message: "its server has gone".into(), ..Ending::Unknown.into() });
            }
        }
        if self.health.is_due() {
            let unserved = |(arm, link): (usize, &Link)| {
                link::jobs(&self.pipeline.arm(arm).0.config, self.pipeline.config())
                    .into_iter()
                    .find(|&job| !link.servers()[job as usize])
            };
            let (faults, unserved) =
                (self.cameras.iter().map(Camera::fault), self.links.iter().enumerate().map(unserved));
            self.health.publish(now, faults, unserved, &self.pipeline)?;
        }
        Ok(())
    }

    fn feed_worker(&mut self) {
        let (last, count) = (self.turn, self.cameras.len());
        for number in (1..=count).map(|step| (last + step) % count) {
            match self.cameras[number].capture(&self.tree, self.latest_time) {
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
        let now = self.now();
        if !self.worker.is_busy() {
            self.feed_worker();
        }
        for (arm, order) in self.pipeline.step(now, moment()?) {
            self.obey(arm, order, now)?;
        }
        let state = self.pipeline.state(now);
        if self.told.as_ref().is_none_or(|(told, at)| *told != state || at.elapsed() > PLAN_PERIOD) {
            self.outputs.publish_plan(&self.pipeline, &state)?;
            self.told = Some((state, Instant::now()));
        }
        Ok(())
    }

    fn obey(&mut self, arm: usize, order: Order, now: Duration) -> r2r::Result<()> {
        let link = &mut self.links[arm];
        match order {
            Order::Send(goal, record, deadline) => {
                self.logger.info(&goal);
                link.send(&goal, deadline);
                self.outputs.publish_goal(&goal, record, now)?;
            }
            Order::Refine(target_id, position) => {
                let header = messages::header(&self.pipeline.config().world_frame, now);
                link.refinements.publish(&Refinement { header, target_id, position: messages::point(&position) })?;
            }
            Order::Cancel(why) => {
                self.logger.warn(format!("cancelling the goal: {why}"));
                link.cancel();
            }
            Order::Abandon => {
                self.logger.error(format!("disabled: {}", Disabled::ArmSilent));
                link.settle();
            }
        }
        Ok(())
    }

    /// Leaves no goal running, whatever ended the loop.
    async fn shut_down(&mut self, outcome: Result<()>) -> Result<()> {
        if let Err(error) = &outcome {
            let _ = self.health.publish_failure(self.latest_time, &format!("exiting: {error:#}"));
        }
        let _ = self.outputs.publish_plan(&self.pipeline, &State::Halted("exiting".into()));
        self.links.iter_mut().for_each(Link::cancel);
        while self.links.iter().any(Link::is_flying) {
            let Ok((arm, ended)) = timeout(self.pipeline.config().timeouts.cancel, next_outcome(&mut self.links)).await
            else {
                return outcome.and(Err(Disabled::ArmSilent.into()));
            };
            self.on_outcome(arm, ended);
        }
        outcome
    }
}

pub fn open_journal(config: &Config, node: &str) -> Result<Journal> {
    let kind = if config.use_sim_time { Kind::Simulation } else { Kind::Robot };
    let path = config.journal.path.clone().map_or_else(|| kind.usual_path(), Ok)?;
    Ok(Journal::open(path, kind, node, moment()?))
}

fn moment() -> Result<Moment> {
    Moment::now().context("cannot read this machine's uptime")
}
