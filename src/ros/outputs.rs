//! The topics that show what the node sees.

use r2r::sensor_msgs::msg::Image;
use r2r::vision_msgs::msg::{Detection2DArray, Detection3DArray};
use r2r::visualization_msgs::msg::{Marker, MarkerArray};
use r2r::{Publisher, QosProfile};

use super::messages;
use super::worker::Sight;
use crate::pipeline::Pipeline;
use crate::report::draw;

/// Targets further than this from the camera, in metres, are left out, so that a message does not grow with the row.
const PUBLISHED_RANGE: f64 = 5.0;

pub struct Outputs {
    detections: Publisher<Detection2DArray>,
    targets: Publisher<Detection3DArray>,
    markers: Publisher<MarkerArray>,
    debug_image: Publisher<Image>,
}

impl Outputs {
    pub fn new(node: &mut r2r::Node) -> r2r::Result<Self> {
        Ok(Self {
            detections: node.create_publisher("~/detections", QosProfile::default())?,
            targets: node.create_publisher("~/targets", QosProfile::default())?,
            markers: node.create_publisher("~/markers", QosProfile::default().keep_last(1))?,
            debug_image: node.create_publisher("~/debug_image", QosProfile::default().keep_last(1))?,
        })
    }

    pub fn publish(
        &self,
        Sight { frame, observations, geometry }: &Sight,
        pipeline: &Pipeline,
        world_frame: &str,
    ) -> r2r::Result<()> {
        let [in_world, in_image] =
            [world_frame, &geometry.optical_frame].map(|name| messages::header(name, frame.stamp()));
        let camera = frame.pose().translation.vector;
        let near: Vec<_> = pipeline
            .targets()
            .filter(|target| (target.location.position.coords - camera).norm() < PUBLISHED_RANGE)
            .collect();

        let detections = near.iter().map(|target| messages::target(world_frame, target)).collect();
        self.targets.publish(&Detection3DArray { header: in_world.clone(), detections })?;
        let detections = observations.iter().map(|seen| messages::detection(&in_image, &seen.detection)).collect();
        self.detections.publish(&Detection2DArray { header: in_image.clone(), detections })?;
        if self.markers.get_inter_process_subscription_count()? > 0 {
            let clear = Marker { header: in_world.clone(), action: Marker::DELETEALL as i32, ..Marker::default() };
            let markers =
                std::iter::once(clear).chain(near.iter().map(|target| messages::marker(&in_world, target))).collect();
            self.markers.publish(&MarkerArray { markers })?;
        }
        if self.debug_image.get_inter_process_subscription_count()? > 0 {
            self.debug_image.publish(&messages::image(in_image, draw::annotated(frame, observations)))?;
        }
        Ok(())
    }
}
