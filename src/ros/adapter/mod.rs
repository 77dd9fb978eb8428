//! `tomatobot arm`: serves Pick and Spray with the controllers of ros2_control.

mod controllers;
mod requests;
mod sensed;
mod worker;

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::stream::{self, LocalBoxStream};
use futures::{FutureExt, StreamExt};
use r2r::std_srvs::srv::Trigger;
use r2r::tomatobot_msgs::action::{Pick, Spray};
use r2r::tomatobot_msgs::msg::Reach;
use r2r::{ActionServerGoal, ActionServerGoalRequest, QosProfile, ServiceRequest, WrappedActionTypeSupport};

use super::log::Logger;
use super::runtime::{self, Clock};
use super::{messages, parameters};
use crate::arm::{AdapterConfig, Model};
use controllers::Controllers;
use sensed::Sensed;
use worker::{Failure, Worker};

enum Request {
    Pick(Box<ActionServerGoalRequest<Pick::Action>>),
    Spray(Box<ActionServerGoalRequest<Spray::Action>>),
    Home(ServiceRequest<Trigger::Service>),
}

impl Request {
    fn refuse(self) -> r2r::Result<()> {
        match self {
            Self::Pick(goal) => goal.reject(),
            Self::Spray(goal) => goal.reject(),
            Self::Home(request) => {
                request.respond(Trigger::Response { success: false, message: "the arm is at work".into() })
            }
        }
    }
}

/// Runs the adapter until SIGINT or SIGTERM. Its parameters and remappings are the process's `--ros-args`.
pub fn run() -> Result<()> {
    runtime::block_on(serve())
}

async fn serve() -> Result<()> {
    let mut signal = pin!(runtime::stop_signal()?.fuse());
    let mut node = r2r::Node::create(super::arguments::context()?, "tomatobot_arm", "")?;
    let (config, logger) = (AdapterConfig::from_parameters(parameters::given(&node))?, Logger::of(&mut node)?);
    parameters::serve(&mut node, config.clone(), |_, name, _| {
        bail!("parameter {name} is read only when the adapter starts")
    })?;
    let model =
        tokio::select! { model = load_model(&mut node, &config, &logger) => model?, () = &mut signal => return Ok(()) };

    let (sensed, stop, clock) = (RefCell::new(Sensed::default()), Cell::new(false), Clock::of(&node));
    let mut listening = pin!(sensed::listen(&mut node, &sensed, &clock)?);
    let controllers = Controllers::new(&mut node, &config, &model, &sensed, &clock, &stop)?;
    let mut worker = Worker::new(&config, &model, controllers)?;
    let reach = node.create_publisher("reach", QosProfile::default().keep_last(1).transient_local())?;
    reach.publish(&reach_message(crate::arm::reach(&model, &worker.tools(), &config.base_link)))?;
    let mut requests = requests(&mut node, &config)?;
    let _spinner = runtime::spin(node);
    logger.info(format!(
        "ready, with the joints {}",
        model.joints.iter().map(|joint| &*joint.name).collect::<Vec<_>>().join(", ")
    ));

    let mut is_ending = false;
    while !is_ending {
        let request = tokio::select! {
            Some(request) = requests.next() => request,
            () = &mut signal => return Ok(()),
            () = &mut listening => bail!("the ROS thread died"),
        };
        stop.set(false);
        let mut job = pin!(work(request, &mut worker, &stop, &logger));
        let answered = loop {
            tokio::select! {
                answered = &mut job => break answered,
                Some(other) = requests.next() => other.refuse().unwrap_or_else(|error| logger.warn(&error)),
                () = &mut signal => (is_ending, _) = (true, stop.set(true)),
                () = &mut listening => bail!("the ROS thread died"),
            }
        };
        answered.unwrap_or_else(|error| logger.warn(format!("cannot answer: {error}")));
    }
    Ok(())
}

async fn load_model(node: &mut r2r::Node, config: &AdapterConfig, logger: &Logger) -> Result<Model> {
    let tools = config.gripper.iter().map(|own| &own.link).chain(config.nozzle.iter().map(|own| &own.link));
    let tool = tools.take(1).cloned().collect::<String>();
    if let Some(path) = &config.urdf {
        let read = || Model::new(&crate::text::read(path)?, path.parent().unwrap_or(path), &config.base_link, &tool);
        return read().with_context(|| format!("cannot use the URDF {}", path.display()));
    }
    logger.info("waiting for robot_description");
    let latched = QosProfile::default().keep_last(1).transient_local();
    let mut descriptions = node.subscribe::<r2r::std_msgs::msg::String>("robot_description", latched)?;
    loop {
        node.spin_once(runtime::SPIN);
        if let Some(Some(urdf)) = descriptions.next().now_or_never() {
            return Model::new(&urdf.data, "".as_ref(), &config.base_link, &tool)
                .context("cannot use robot_description");
        }
        tokio::task::yield_now().await;
    }
}

fn reach_message(reach: crate::plan::Reach) -> Reach {
    let (header, origin) = (messages::header(&reach.frame, Duration::ZERO), messages::point(&reach.origin));
    Reach { header, origin, cell: reach.cell, side: reach.side as u32, cells: reach.cells }
}

fn requests(node: &mut r2r::Node, config: &AdapterConfig) -> r2r::Result<LocalBoxStream<'static, Request>> {
    let mut all = vec![node.create_service("~/home", QosProfile::services_default())?.map(Request::Home).boxed_local()];
    if config.gripper.is_some() {
        all.push(node.create_action_server("pick")?.map(|goal| Request::Pick(Box::new(goal))).boxed_local());
    }
    if config.nozzle.is_some() {
        all.push(node.create_action_server("spray")?.map(|goal| Request::Spray(Box::new(goal))).boxed_local());
    }
    Ok(stream::select_all(all).boxed_local())
}

async fn work(request: Request, worker: &mut Worker<'_>, stop: &Cell<bool>, logger: &Logger) -> r2r::Result<()> {
    let told = |done: Result<(), Failure>| {
        let Failure { code, message } = done.err().unwrap_or_default();
        if code != 0 {
            logger.warn(&message);
        }
        (code, message)
    };
    match request {
        Request::Pick(request) => {
            let job = async |handle: &ActionServerGoal<Pick::Action>| {
                let stage = |stage| _ = handle.publish_feedback(Pick::Feedback { stage });
                let (code, message) = told(worker.pick(&handle.goal, &stage).await);
                (code, Pick::Result { code, message, stranded: worker.is_stranded() })
            };
            serve_goal(*request, stop, job).await
        }
        Request::Spray(request) => {
            let job = async |handle: &ActionServerGoal<Spray::Action>| {
                let (stage, mut valve_stayed_shut) =
                    (|stage| _ = handle.publish_feedback(Spray::Feedback { stage }), true);
                let (code, message) = told(worker.spray(&handle.goal, &stage, &mut valve_stayed_shut).await);
                (code, Spray::Result { code, message, stranded: worker.is_stranded(), valve_stayed_shut })
            };
            serve_goal(*request, stop, job).await
        }
        Request::Home(request) => {
            let (code, message) = told(worker.recover().await);
            request.respond(Trigger::Response { success: code == 0, message })
        }
    }
}

/// Accepts a goal and runs its job, which a cancel tells to stop. The job gives a result, and that result's code.
async fn serve_goal<A: WrappedActionTypeSupport + 'static>(
    request: ActionServerGoalRequest<A>,
    stop: &Cell<bool>,
    job: impl AsyncFnOnce(&ActionServerGoal<A>) -> (u16, A::Result),
) -> r2r::Result<()> {
    let ((mut handle, mut cancels), mut is_cancelled) = (request.accept()?, false);
    let (code, result) = {
        let mut job = pin!(job(&handle));
        loop {
            tokio::select! {
                done = &mut job => break done,
                Some(cancel) = cancels.next() => {
                    cancel.accept();
                    stop.set(true);
                    is_cancelled = true;
                }
            }
        }
    };
    match code {
        _ if is_cancelled => handle.cancel(result),
        0 => handle.succeed(result),
        _ => handle.abort(result),
    }
}
