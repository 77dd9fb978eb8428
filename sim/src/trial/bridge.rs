//! The simulated robot's side of ROS: the camera's topics, the clock, tf, and a supervisor's calls.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::stream::LocalBoxStream;
use futures::{FutureExt, StreamExt};
use nalgebra::Isometry3;
use r2r::geometry_msgs::msg::{Transform, TransformStamped};
use r2r::rosgraph_msgs::msg::Clock;
use r2r::sensor_msgs::msg::{CameraInfo, Image, JointState};
use r2r::std_msgs::msg::Empty;
use r2r::std_srvs::srv::{SetBool, Trigger};
use r2r::tf2_msgs::msg::TFMessage;
use r2r::tomatobot_msgs::msg::{Plan, SentGoal};
use r2r::{Client, Publisher, QosProfile};
use tomatobot::ros::messages::{self, header};

use super::controllers::ready;
use crate::gazebo::{Camera, Picture, URDF};

pub const OPTICAL_FRAME: &str = "camera_optical_frame";

pub struct Bridge {
    pub node: r2r::Node,
    clock: Publisher<Clock>,
    tf: Publisher<TFMessage>,
    joints: Publisher<JointState>,
    heartbeat: Publisher<Empty>,
    /// Colour and depth.
    cameras: Vec<(Publisher<Image>, Publisher<CameraInfo>)>,
    _description: Publisher<r2r::std_msgs::msg::String>,
    plans: LocalBoxStream<'static, Plan>,
    /// The node's newest.
    pub plan: Option<Plan>,
    pub goals: LocalBoxStream<'static, SentGoal>,
    enable: Client<SetBool::Service>,
    pub home: Client<Trigger::Service>,
}

impl Bridge {
    pub fn new() -> Result<Self> {
        let mut node = r2r::Node::create(r2r::Context::create()?, "tomatobot_sim", "")?;
        let description = node.create_publisher("robot_description", QosProfile::default().transient_local())?;
        description.publish(&r2r::std_msgs::msg::String { data: URDF.into() })?;
        let camera = |stream| {
            let images = node.create_publisher(&format!("{stream}/image_raw"), QosProfile::default().keep_last(2))?;
            Ok((images, node.create_publisher(&format!("{stream}/camera_info"), QosProfile::default())?))
        };
        Ok(Self {
            cameras: ["color", "depth"].into_iter().map(camera).collect::<r2r::Result<_>>()?,
            clock: node.create_publisher("/clock", QosProfile::default())?,
            tf: node.create_publisher("/tf", QosProfile::default())?,
            joints: node.create_publisher("joint_states", QosProfile::default())?,
            heartbeat: node.create_publisher("tomatobot/heartbeat", QosProfile::default())?,
            _description: description,
            plans: node.subscribe("tomatobot/plan", QosProfile::default())?.boxed_local(),
            plan: None,
            goals: node.subscribe("tomatobot/goal", QosProfile::default())?.boxed_local(),
            enable: node.create_client("tomatobot/enable", QosProfile::services_default())?,
            home: node.create_client("tomatobot_arm/home", QosProfile::services_default())?,
            node,
        })
    }

    /// Takes in what has come, waiting this long at most.
    pub fn spin(&mut self, limit: Duration) {
        self.node.spin_once(limit);
        self.plan = std::iter::from_fn(|| ready(&mut self.plans)).last().or(self.plan.take());
    }

    /// `frames` are a parent, a child and its pose.
    pub fn publish_state(
        &self,
        now: Duration,
        joints: &HashMap<String, f64>,
        frames: &[(&str, &str, Isometry3<f64>)],
    ) -> Result<()> {
        self.clock.publish(&Clock { clock: header("", now).stamp })?;
        let stamped = |(parent, child, pose): &(&str, &str, Isometry3<f64>)| {
            let transform = Transform {
                translation: messages::vector(&pose.translation.vector),
                rotation: messages::pose(pose).orientation,
            };
            TransformStamped { header: header(parent, now), child_frame_id: (*child).into(), transform }
        };
        self.tf.publish(&TFMessage { transforms: frames.iter().map(stamped).collect() })?;
        let (name, position) = joints.iter().map(|(name, position)| (name.clone(), position)).unzip();
        self.joints.publish(&JointState { header: header("", now), name, position, ..Default::default() })?;
        Ok(self.heartbeat.publish(&Empty {})?)
    }

    pub fn publish_picture(&self, stamp: Duration, Picture { colour, depth }: &Picture) -> Result<()> {
        let (header, (width, height)) = (header(OPTICAL_FRAME, stamp), colour.dimensions());
        let streams =
            [("rgb8", colour.to_vec()), ("16UC1", depth.iter().flat_map(|value| value.to_le_bytes()).collect())];
        for ((images, infos), (encoding, data)) in self.cameras.iter().zip(streams) {
            let (k, distortion_model) = (Camera::WIDE.matrix(), "plumb_bob".into());
            infos.publish(&CameraInfo {
                header: header.clone(),
                width,
                height,
                k,
                distortion_model,
                ..Default::default()
            })?;
            let step = data.len() as u32 / height;
            images.publish(&Image {
                header: header.clone(),
                width,
                height,
                encoding: encoding.into(),
                is_bigendian: 0,
                step,
                data,
            })?;
        }
        Ok(())
    }

    /// Asks the node to enable itself, and gives its answer if one comes within a second.
    pub fn enable(&mut self) -> Result<Option<SetBool::Response>> {
        let (mut answer, asked) = (Box::pin(self.enable.request(&SetBool::Request { data: true })?), Instant::now());
        while asked.elapsed() < Duration::from_secs(1) {
            self.spin(Duration::from_millis(10));
            if let Some(answer) = (&mut answer).now_or_never() {
                return Ok(Some(answer?));
            }
        }
        Ok(None)
    }
}
