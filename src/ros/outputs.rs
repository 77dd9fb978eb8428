//! The topics that show what the node sees and does.

use std::time::Duration;

use r2r::sensor_msgs::msg::Image;
use r2r::tomatobot_msgs::msg::{Plan, SentGoal};
use r2r::vision_msgs::msg::{Detection2DArray, Detection3DArray};
use r2r::visualization_msgs::msg::{Marker, MarkerArray};
use r2r::{Publisher, QosProfile};

use super::camera::below;
use super::worker::Look;
use super::{goals, messages};
use crate::config::Config;
use crate::pipeline::{Pipeline, State};
use crate::plan::Goal;
use crate::report::draw;
use crate::track::Target;

/// Targets further than this from every camera, in metres, are left out, so that a message does not grow with the row.
const PUBLISHED_RANGE: f64 = 5.0;

pub struct Outputs {
    targets: Publisher<Detection3DArray>,
    markers: Publisher<MarkerArray>,
    plan: Publisher<Plan>,
    goal: Publisher<SentGoal>,
    /// Each camera's detections and debug image.
    cameras: Vec<(Publisher<Detection2DArray>, Publisher<Image>)>,
}

impl Outputs {
    pub fn new(node: &mut r2r::Node, config: &Config) -> r2r::Result<Self> {
        let of_camera = |(camera, _)| {
            let [detections, image] = ["detections", "debug_image"].map(|name| format!("~/{}", below(camera, name)));
            Ok((
                node.create_publisher(&detections, QosProfile::default())?,
                node.create_publisher(&image, QosProfile::default().keep_last(1))?,
            ))
        };
        Ok(Self {
            cameras: config.all_cameras().into_iter().map(of_camera).collect::<r2r::Result<_>>()?,
            targets: node.create_publisher("~/targets", QosProfile::default())?,
            plan: node.create_publisher("~/plan", QosProfile::default())?,
            goal: node.create_publisher("~/goal", QosProfile::default())?,
            markers: node.create_publisher("~/markers", QosProfile::default().keep_last(1))?,
        })
    }

    pub fn publish_goal(&self, goal: &Goal, record: i64, now: Duration) -> r2r::Result<()> {
        self.goal.publish(&goals::sent(goal, record, now))
    }

    pub fn publish_plan(&self, pipeline: &Pipeline, state: &State) -> r2r::Result<()> {
        let newest = pipeline.world().glimpses.values().map(|glimpse| glimpse.stamp).max().unwrap_or_default();
        self.plan.publish(&goals::plan(&pipeline.config().world_frame, newest, state, pipeline.decisions()))
    }

    pub fn publish(
        &self,
        camera: usize,
        Look { frame, observations, geometry }: &Look,
        ids: &[Option<u64>],
        pipeline: &Pipeline,
    ) -> r2r::Result<()> {
        let world_frame = &pipeline.config().world_frame;
        let [in_world, in_image] =
            [world_frame, &geometry.optical_frame].map(|name| messages::header(name, frame.stamp()));
        let (near, (of_camera, debug_image)) = (pipeline.world().nearby(PUBLISHED_RANGE), &self.cameras[camera]);

        let detections = near.iter().map(|target| messages::target(world_frame, target)).collect();
        self.targets.publish(&Detection3DArray { header: in_world.clone(), detections })?;
        let detections = observations
            .iter()
            .zip(ids)
            .map(|(seen, &id)| messages::detection(&in_image, &seen.detection, id))
            .collect();
        of_camera.publish(&Detection2DArray { header: in_image.clone(), detections })?;
        if self.markers.get_inter_process_subscription_count()? > 0 {
            let clear = Marker { header: in_world.clone(), action: Marker::DELETEALL as i32, ..Marker::default() };
            let due = pipeline.decisions().iter().take_while(|decision| decision.skip.is_none());
            let marker =
                |target: &&Target| messages::marker(&in_world, target, due.clone().any(|one| one.target == target.id));
            let markers = std::iter::once(clear).chain(near.iter().map(marker)).collect();
            self.markers.publish(&MarkerArray { markers })?;
        }
        if debug_image.get_inter_process_subscription_count()? > 0 {
            debug_image.publish(&messages::image(in_image, draw::annotated(frame, observations)))?;
        }
        Ok(())
    }
}
