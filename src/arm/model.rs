//! A robot's links and joints, and the kinematics of the chain from its base to its tool.

use std::collections::{HashMap, HashSet};
use std::f64::consts::{PI, TAU};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use k::InverseKinematicsSolver;
use nalgebra::{Isometry3, Quaternion, UnitQuaternion};
use rand::RngExt;
use urdf_rs::{JointType, Robot};

use super::Body;

/// A position for each joint of the arm, from the base outwards.
pub type Joints = nalgebra::DVector<f64>;

/// How near the solver must come, in metres and radians; the share of each step that it takes; and how many.
const SOLVER: (f64, f64, f64, usize) = (1e-4, 1e-3, 0.7, 40);

/// A joint keeps this far from its limits, at which a controller may stop it.
const LIMIT_MARGIN: f64 = 0.01;

/// One of the arm's joints.
pub struct Joint {
    /// As in the URDF.
    pub name: String,
    /// Its lowest and highest position.
    pub range: [f64; 2],
    /// Its top speed.
    pub speed: f64,
    turns: bool,
}

/// A whole robot, of which one chain is the arm. Poses are in the frame of that chain's base.
pub struct Model {
    /// The arm's.
    pub joints: Vec<Joint>,
    /// Each link's name, and how many of the arm's joints move it.
    pub links: Vec<(String, usize)>,
    /// The solids of all links.
    pub bodies: Vec<Body>,
    robot: Robot,
    whole: k::Chain<f64>,
    /// The arm alone, ending at the link that its last joint moves.
    chain: k::SerialChain<f64>,
    base: usize,
    wrist: usize,
}

fn from_k(pose: &k::Isometry3<f64>) -> Isometry3<f64> {
    let (t, r) = (pose.translation, pose.rotation);
    Isometry3::from_parts([t.x, t.y, t.z].into(), UnitQuaternion::new_unchecked(Quaternion::new(r.w, r.i, r.j, r.k)))
}

fn to_k(pose: &Isometry3<f64>) -> k::Isometry3<f64> {
    let (t, r) = (pose.translation, pose.rotation);
    let rotation = k::UnitQuaternion::new_normalize(k::nalgebra::Quaternion::new(r.w, r.i, r.j, r.k));
    k::Isometry3::from_parts(k::Translation3::new(t.x, t.y, t.z), rotation)
}

/// The joints from a link up to the root.
fn above<'a>(robot: &'a Robot, link: &'a str) -> impl Iterator<Item = &'a urdf_rs::Joint> {
    let holding = |link: &str| robot.joints.iter().find(|joint| joint.child.link == link);
    std::iter::successors(holding(link), move |joint| holding(&joint.parent.link)).take(robot.joints.len() + 1)
}

/// The kinematics library would panic on these.
fn check(robot: &Robot) -> Result<()> {
    let (links, mut children): (HashSet<_>, HashSet<_>) =
        (robot.links.iter().map(|link| &link.name).collect(), HashSet::new());
    for joint @ urdf_rs::Joint { name, parent, child, .. } in &robot.joints {
        ensure!(links.contains(&parent.link) && links.contains(&child.link), "the joint {name} names an unknown link");
        let is_in_tree = children.insert(&child.link) && above(robot, &child.link).count() <= robot.joints.len();
        ensure!(is_in_tree, "the joint {name} closes a loop");
        let is_known =
            |mimic: &urdf_rs::Mimic| robot.joints.iter().any(|other| other.name == mimic.joint && other.name != *name);
        ensure!(joint.mimic.as_ref().is_none_or(is_known), "the joint {name} mimics an unknown one");
        ensure!(joint.limit.lower <= joint.limit.upper, "the joint {name} has its limits the wrong way round");
    }
    ensure!(links.len() == children.len() + 1, "its links are not one tree");
    Ok(())
}

impl Model {
    /// The arm is the chain from `base` to `tool`. Meshes with a relative name are looked for in `folder`.
    pub fn new(urdf: &str, folder: &Path, base: &str, tool: &str) -> Result<Self> {
        ensure!(!urdf.contains("<xacro:"), "it is a xacro file: run xacro on it first");
        let robot = urdf_rs::read_from_string(urdf)?;
        check(&robot)?;
        let mut on_chain: Vec<_> = above(&robot, tool).take_while(|joint| joint.child.link != base).collect();
        ensure!(
            on_chain.last().is_some_and(|joint| joint.parent.link == base),
            "no chain leads from the link {base} to {tool}"
        );
        on_chain.reverse();
        let is_movable = |joint: &&urdf_rs::Joint| joint.joint_type != JointType::Fixed;
        on_chain.truncate(on_chain.iter().rposition(is_movable).map_or(0, |last| last + 1));
        let joints = on_chain.iter().copied().filter(is_movable).map(Joint::new).collect::<Result<Vec<_>>>()?;
        ensure!(joints.len() >= 6, "the chain from {base} to {tool} has {} joints, and a pose needs 6", joints.len());

        let nodes: Vec<_> = on_chain.iter().map(|&joint| k::Node::new(joint.into())).collect();
        nodes.windows(2).for_each(|pair| pair[1].set_parent(&pair[0]));
        let whole = k::Chain::<f64>::from(&robot);
        let (mut links, mut bodies) = (Vec::new(), Vec::new());
        for (index, node) in whole.iter().enumerate() {
            let name = node.link().as_ref().map(|link| link.name.clone()).unwrap_or_default();
            for collision in robot.links.iter().filter(|link| link.name == name).flat_map(|link| &link.collision) {
                bodies.push(Body::new(index, collision, folder)?);
            }
            let moved_by = above(&robot, &name).filter(|joint| joints.iter().any(|own| own.name == joint.name)).count();
            links.push((name, moved_by));
        }
        ensure!(bodies.iter().any(|body| links[body.link].1 > 0), "the arm's links have no collision geometry");
        let number = |name: &str| links.iter().position(|(link, _)| link == name).context("a link is missing");
        let (base, wrist) = (number(base)?, number(&on_chain[on_chain.len() - 1].child.link)?);
        let chain = k::SerialChain::new_unchecked(k::Chain::from_nodes(nodes));
        Ok(Self { joints, links, bodies, robot, whole, chain, base, wrist })
    }

    /// Sets any joint of the robot, and those that mimic it. An unknown name is ignored.
    pub fn set(&self, joint: &str, position: f64) {
        self.whole.find(joint).inspect(|node| node.set_joint_position_unchecked(position));
        for (name, mimic) in self.robot.joints.iter().filter_map(|other| Some((&other.name, other.mimic.as_ref()?))) {
            if let Some(node) = self.whole.find(name).filter(|_| mimic.joint == joint) {
                node.set_joint_position_unchecked(
                    position * mimic.multiplier.unwrap_or(1.0) + mimic.offset.unwrap_or(0.0),
                );
            }
        }
    }

    /// The arm's among the positions of named joints, or the name of one that is missing.
    pub fn select(&self, positions: &HashMap<String, f64>) -> Result<Joints, &str> {
        let own = self.joints.iter().map(|joint| positions.get(&joint.name).copied().ok_or(&*joint.name));
        own.collect::<Result<_, _>>().map(Joints::from_vec)
    }

    /// Each link's pose.
    pub fn poses(&self, joints: &Joints) -> Vec<Isometry3<f64>> {
        self.joints.iter().zip(joints).for_each(|(joint, &position)| self.set(&joint.name, position));
        let poses = self.whole.update_transforms();
        let from_root = from_k(&poses[self.base]).inverse();
        poses.iter().map(|pose| from_root * from_k(pose)).collect()
    }

    /// The pose of the link that the last joint moves.
    pub fn wrist(&self, joints: &Joints) -> Isometry3<f64> {
        self.chain.set_joint_positions_unchecked(joints.as_slice());
        from_k(&self.chain.end_transform())
    }

    /// Where a link is on the wrist.
    pub fn on_wrist(&self, link: &str) -> Result<Isometry3<f64>> {
        let is_it = |(name, moved_by): &(String, usize)| name == link && *moved_by == self.joints.len();
        let index =
            self.links.iter().position(is_it).with_context(|| format!("there is no link {link} on the arm's wrist"))?;
        let poses = self.poses(&Joints::zeros(self.joints.len()));
        Ok(poses[self.wrist].inverse() * poses[index])
    }

    /// Joints within their limits that put the wrist there, found from `seed` and wound as near to `near` as they can be.
    pub fn solve(&self, wrist: &Isometry3<f64>, seed: &Joints, near: &Joints) -> Option<Joints> {
        self.chain.set_joint_positions_clamped(seed.as_slice());
        k::JacobianIkSolver::new(SOLVER.0, SOLVER.1, SOLVER.2, SOLVER.3).solve(&self.chain, &to_k(wrist)).ok()?;
        let wound = |((joint, position), near): ((&Joint, f64), &f64)| {
            let nearest = position + ((near - position) / TAU).round() * TAU;
            if joint.turns && joint.allows(nearest) { nearest } else { position }
        };
        Some(Joints::from_vec(self.joints.iter().zip(self.chain.joint_positions()).zip(near).map(wound).collect()))
    }

    /// Any joints within their limits.
    pub fn random(&self, rng: &mut impl RngExt) -> Joints {
        let any = |joint: &Joint| {
            let [low, high] =
                if joint.turns && joint.range[1] - joint.range[0] > TAU && joint.allows(-PI) && joint.allows(PI) {
                    [-PI, PI]
                } else {
                    joint.range
                };
            rng.random_range(low..=high)
        };
        Joints::from_vec(self.joints.iter().map(any).collect())
    }
}

impl Joint {
    fn new(joint: &urdf_rs::Joint) -> Result<Self> {
        let (name, limit) = (joint.name.clone(), &joint.limit);
        ensure!(joint.mimic.is_none(), "the arm's joint {name} mimics another");
        ensure!(limit.velocity > 0.0 && limit.velocity.is_finite(), "the joint {name} has no speed limit");
        let range = match joint.joint_type {
            JointType::Continuous => [f64::MIN / 2.0, f64::MAX / 2.0],
            JointType::Revolute | JointType::Prismatic
                if limit.lower + 2.0 * LIMIT_MARGIN < limit.upper && (limit.upper - limit.lower).is_finite() =>
            {
                [limit.lower + LIMIT_MARGIN, limit.upper - LIMIT_MARGIN]
            }
            _ => anyhow::bail!("the joint {name} must be continuous, or revolute or prismatic with limits"),
        };
        Ok(Self { name, range, speed: limit.velocity, turns: joint.joint_type != JointType::Prismatic })
    }

    /// Whether a position is within its limits.
    pub fn allows(&self, position: f64) -> bool {
        (self.range[0]..=self.range[1]).contains(&position)
    }
}
