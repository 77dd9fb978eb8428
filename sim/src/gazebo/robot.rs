//! The picker in Gazebo, on its rail.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use gz::msgs::double::Double;
use gz::transport::Publisher;

use super::{Camera, Gazebo, PATIENCE, time};

pub const URDF: &str = include_str!("../../robot/picker.urdf");
/// The joint from the world to the trolley.
pub const RAIL: &str = "rail";

const LIMIT: &str = r#"<limit lower="-200" upper="200" velocity="10" effort="1e9"/>"#;

/// Joints that each go straight to their command.
pub struct Robot(Vec<(String, Publisher<Double>)>);

impl Robot {
    /// Writes the URDF with what Gazebo needs besides, and gives the SDF that includes it.
    pub fn write(folder: &Path, start: &HashMap<String, f64>) -> Result<String> {
        let mut more = format!(
            r#"<link name="world"/><joint name="{RAIL}" type="prismatic"><parent link="world"/><child link="base_link"/>
            <axis xyz="1 0 0"/>{LIMIT}</joint>
            <gazebo reference="camera_optical_frame">{}</gazebo><gazebo>
            <plugin filename="gz-sim-joint-state-publisher-system" name="gz::sim::systems::JointStatePublisher"><topic>/joints</topic></plugin>"#,
            Camera::WIDE.sdf()
        );
        for (joint, position) in start {
            more += &format!(
                r#"<plugin filename="gz-sim-joint-position-controller-system" name="gz::sim::systems::JointPositionController">
                <joint_name>{joint}</joint_name><topic>/command/{joint}</topic><initial_position>{position}</initial_position>
                <use_velocity_commands>true</use_velocity_commands><cmd_max>5</cmd_max></plugin>"#
            );
        }
        // Nothing is solid, and each finger has a command of its own. A joint that touches a limit would stick there.
        let unlimited =
            |line: &str| line.split_once("<limit").map_or(line.into(), |(axis, _)| format!("{axis}{LIMIT}"));
        let bare: String = URDF.lines().filter(|line| !line.contains("<collision>")).map(unlimited).collect();
        let urdf = bare.replace("</robot>", &(more + "</gazebo></robot>"));
        std::fs::create_dir_all(folder)?;
        std::fs::write(folder.join("picker.urdf"), urdf)?;
        Ok("<include><uri>picker.urdf</uri></include>".into())
    }

    pub fn new(gazebo: &mut Gazebo, joints: &HashMap<String, f64>) -> Result<Self> {
        let advertise = |joint: &String| Some((joint.clone(), gazebo.node.advertise(&format!("/command/{joint}"))?));
        joints.keys().map(advertise).collect::<Option<_>>().map(Self).context("gz-transport refuses a topic")
    }

    /// Commands the joints, runs this many steps, and gives where they are.
    pub fn drive(
        &mut self,
        gazebo: &mut Gazebo,
        commands: &HashMap<String, f64>,
        steps: u32,
    ) -> Result<HashMap<String, f64>> {
        for (joint, publisher) in &mut self.0 {
            ensure!(
                publisher.publish(&Double { data: commands[joint], ..Default::default() }),
                "gz-transport refuses a message"
            );
        }
        gazebo.step(steps)?;
        let now = gazebo.now;
        let state = gazebo
            .wait("joint states", PATIENCE, |heard| heard.joints.take_if(|state| time(&state.header.stamp) >= now))?;
        Ok(state.joint.into_iter().map(|joint| (joint.name, joint.axis1.position)).collect())
    }
}
