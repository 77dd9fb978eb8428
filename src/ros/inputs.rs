//! Everything that the node is told, as one stream.

use std::sync::mpsc::SyncSender;

use anyhow::Result;
use futures::FutureExt;
use futures::stream::{self, BoxStream, StreamExt};
use r2r::action_msgs::msg::GoalStatusArray;
use r2r::std_msgs::msg::{Empty, Float64};
use r2r::std_srvs::srv::{SetBool, Trigger};
use r2r::{QosProfile, ServiceRequest};

use super::camera::below;
use super::runtime::SPIN;
use super::{incoming, link};
use crate::background::Background;
use crate::camera::{Message, Source, Stream, open_realsense};
use crate::config::{Config, Job};
use crate::plan::Reach;

/// How many of a device's messages may wait for the node: a few frames.
const DEVICE_QUEUE: usize = 40;

pub enum Input {
    /// From the camera with this number, or why it has nothing. Topics give tf as the first camera's.
    Camera(usize, Result<Message, String>),
    Heartbeat,
    Enable(ServiceRequest<SetBool::Service>),
    /// The parameters have changed.
    Config(Box<Config>),
    /// About the arm with this number.
    Arm(usize, ArmNews),
}

pub enum ArmNews {
    Statuses(Job, GoalStatusArray),
    Reach(Reach),
    Tank(f64),
    CrateEmptied(ServiceRequest<Trigger::Service>),
}

/// The stream, and the threads of the devices that feed it.
pub type Inputs = (BoxStream<'static, Input>, Vec<Background>);

/// Only what comes from the cameras and tf.
pub fn cameras(node: &mut r2r::Node, config: &Config) -> Result<Inputs> {
    let (mut all, mut devices) =
        (vec![transforms(node)?.map(|message| Input::Camera(0, Ok(message))).boxed()], Vec::new());
    for (number, (name, camera)) in config.all_cameras().into_iter().enumerate() {
        let news = if camera.source == Source::Realsense {
            let (mut sender, news) = futures::channel::mpsc::channel(DEVICE_QUEUE);
            devices.push(open_realsense(camera, name, move |one| _ = sender.try_send(one))?);
            news.boxed()
        } else {
            images(node, name, camera.source)?.map(Ok).boxed()
        };
        all.push(news.map(move |one| Input::Camera(number, one)).boxed());
    }
    Ok((stream::select_all(all).boxed(), devices))
}

pub fn subscribe(node: &mut r2r::Node, config: &Config) -> Result<Inputs> {
    let (cameras, devices) = cameras(node, config)?;
    let mut all = vec![cameras];
    for (number, (name, arm)) in config.all_arms().into_iter().enumerate() {
        all.push(arm_news(node, &name, &link::jobs(&arm, config))?.map(move |news| Input::Arm(number, news)).boxed());
    }
    all.push(node.subscribe::<Empty>("~/heartbeat", QosProfile::sensor_data())?.map(|_| Input::Heartbeat).boxed());
    all.push(node.create_service("~/enable", QosProfile::services_default())?.map(Input::Enable).boxed());
    Ok((stream::select_all(all).boxed(), devices))
}

fn arm_news(node: &mut r2r::Node, arm: &str, jobs: &[Job]) -> r2r::Result<BoxStream<'static, ArmNews>> {
    let latched = || QosProfile::default().keep_last(1).transient_local();
    let emptied = node.create_service(&format!("~/{}", below(arm, "crate_emptied")), QosProfile::services_default())?;
    let mut all = vec![
        emptied.map(ArmNews::CrateEmptied).boxed(),
        node.subscribe(&below(arm, "reach"), latched())?.map(incoming::reach).map(ArmNews::Reach).boxed(),
        node.subscribe(&below(arm, "tank"), QosProfile::sensor_data())?
            .map(|left: Float64| ArmNews::Tank(left.data))
            .boxed(),
    ];
    for &job in jobs {
        let statuses = node.subscribe(&below(arm, &format!("{}/_action/status", job.name())), latched())?;
        all.push(statuses.map(move |statuses| ArmNews::Statuses(job, statuses)).boxed());
    }
    Ok(stream::select_all(all).boxed())
}

/// Sends on tf, and a camera's topics unless it is a device, from a node of its own.
pub fn listen(source: Source, sender: SyncSender<Result<Message, String>>) -> Result<Background> {
    let mut node = r2r::Node::create(super::arguments::context()?, "tomatobot_listener", "")?;
    let camera = (source != Source::Realsense).then(|| images(&mut node, "", source)).transpose()?;
    let mut messages = stream::select_all(camera.into_iter().chain([transforms(&mut node)?]));
    Ok(Background::start(move |go_on| {
        while go_on() {
            node.spin_once(SPIN);
            std::iter::from_fn(|| messages.next().now_or_never()?).for_each(|message| _ = sender.send(Ok(message)));
        }
    }))
}

/// A best-effort subscription hears reliable and best-effort publishers alike.
fn images(node: &mut r2r::Node, camera: &str, source: Source) -> r2r::Result<BoxStream<'static, Message>> {
    let mut all = Vec::new();
    for stream in Stream::BOTH {
        let topic = below(camera, stream.image_topic(source == Source::Compressed));
        let images = match source {
            Source::Compressed => {
                // These cross networks, where one lost packet loses a whole image unless it is asked for again.
                let repeated = node.subscribe(&topic, QosProfile::sensor_data().reliable())?;
                stream::select(node.subscribe(&topic, QosProfile::sensor_data())?, repeated)
                    .map(incoming::compressed_image)
                    .boxed()
            }
            _ => node.subscribe(&topic, QosProfile::sensor_data())?.map(incoming::image).boxed(),
        };
        all.push(images.map(move |image| Message::Image(stream, image)).boxed());
        let infos = node.subscribe(&below(camera, stream.info_topic()), QosProfile::sensor_data())?;
        all.push(infos.map(move |info| Message::Info(stream, incoming::info(info))).boxed());
    }
    Ok(stream::select_all(all).boxed())
}

pub fn transforms(node: &mut r2r::Node) -> r2r::Result<BoxStream<'static, Message>> {
    let moving = node.subscribe("/tf", QosProfile::sensor_data().keep_last(100))?;
    let fixed = node.subscribe("/tf_static", QosProfile::default().keep_last(100).transient_local())?;
    Ok(stream::select(moving.map(|tf| incoming::transforms(tf, false)), fixed.map(|tf| incoming::transforms(tf, true)))
        .boxed())
}
