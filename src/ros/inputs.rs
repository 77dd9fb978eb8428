//! Everything that the node is told, as one stream.

use futures::stream::{self, LocalBoxStream, StreamExt};
use r2r::sensor_msgs::msg::{CameraInfo, Image};
use r2r::std_msgs::msg::Empty;
use r2r::std_srvs::srv::SetBool;
use r2r::tf2_msgs::msg::TFMessage;
use r2r::{QosProfile, ServiceRequest};

use super::camera::Stream;

pub enum Input {
    Image(Stream, Image),
    Info(Stream, Box<CameraInfo>),
    Transforms { message: TFMessage, is_static: bool },
    Heartbeat,
    Enable(ServiceRequest<SetBool::Service>),
}

/// A best-effort subscription hears reliable and best-effort publishers alike.
pub fn subscribe(node: &mut r2r::Node) -> r2r::Result<LocalBoxStream<'static, Input>> {
    let mut all = Vec::new();
    for stream in [Stream::Colour, Stream::Depth] {
        all.push(
            node.subscribe(stream.image_topic(), QosProfile::sensor_data())?
                .map(move |image| Input::Image(stream, image))
                .boxed_local(),
        );
        all.push(
            node.subscribe(stream.info_topic(), QosProfile::sensor_data())?
                .map(move |info| Input::Info(stream, Box::new(info)))
                .boxed_local(),
        );
    }
    let (moving, latched) =
        (QosProfile::sensor_data().keep_last(100), QosProfile::default().keep_last(100).transient_local());
    for (topic, profile, is_static) in [("/tf", moving, false), ("/tf_static", latched, true)] {
        all.push(
            node.subscribe(topic, profile)?.map(move |message| Input::Transforms { message, is_static }).boxed_local(),
        );
    }
    all.push(
        node.subscribe::<Empty>("~/heartbeat", QosProfile::sensor_data())?.map(|_| Input::Heartbeat).boxed_local(),
    );
    all.push(node.create_service("~/enable", QosProfile::services_default())?.map(Input::Enable).boxed_local());
    Ok(stream::select_all(all).boxed_local())
}
