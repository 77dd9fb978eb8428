//! A headless Gazebo server that steps, and renders, only when told to.

mod camera;
mod process;
mod robot;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use gz::msgs::boolean::Boolean;
use gz::msgs::clock::Clock;
use gz::msgs::image::Image;
use gz::msgs::model::Model;
use gz::msgs::pose::Pose;
use gz::msgs::world_control::WorldControl;
use gz::transport::{Node, Publisher};
use nalgebra::Isometry3;

pub use camera::{Camera, Picture};
pub use process::Process;
pub use robot::{RAIL, Robot, URDF};

use crate::greenhouse::Greenhouse;

/// The longest that a start, a step or a frame may take.
const PATIENCE: Duration = Duration::from_secs(30);
const RESTING_ROUNDS: u32 = 20;
const WORLD: &str = "/world/greenhouse";

/// The newest of all that the server publishes.
#[derive(Default)]
struct Heard {
    time: Option<Duration>,
    joints: Option<Model>,
    /// Colour and depth.
    images: [Option<Image>; 2],
}

pub struct Gazebo {
    node: Node,
    heard: Arc<(Mutex<Heard>, Condvar)>,
    trigger: Publisher<Boolean>,
    /// The simulated time.
    pub now: Duration,
    server: Process,
    _gui: Option<Process>,
}

fn time(time: &gz::msgs::time::Time) -> Duration {
    Duration::new(time.sec as u64, time.nsec as u32)
}

fn command(partition: &str, home: &Path) -> Command {
    let prefix = std::env::var_os("TOMATOBOT_GAZEBO").map(PathBuf::from);
    let mut command = Command::new(prefix.as_ref().map_or("gz".into(), |prefix| prefix.join("bin/gz")));
    command.env("GZ_PARTITION", partition).env("HOME", home).current_dir(home).arg("sim");
    if let Some(prefix) = prefix {
        let path = format!("{}:{}", prefix.join("bin").display(), std::env::var("PATH").unwrap_or_default());
        command
            .env_remove("LD_LIBRARY_PATH")
            .env("PATH", path)
            .env("OGRE2_RESOURCE_PATH", prefix.join("lib/OGRE-Next"));
    }
    command
}

impl Gazebo {
    /// Starts on a world with a [`Camera`], whose folder also takes the logs. The server now and then hangs while
    /// it starts, so it gets a second try.
    pub fn start(world: &Path, gui: bool) -> Result<Self> {
        Self::try_start(world, gui).or_else(|_| Self::try_start(world, gui)).context("cannot start Gazebo")
    }

    fn try_start(world: &Path, gui: bool) -> Result<Self> {
        static STARTS: AtomicU32 = AtomicU32::new(0);
        let (world, start) = (world.canonicalize()?, STARTS.fetch_add(1, Ordering::Relaxed));
        let (folder, partition) =
            (world.parent().unwrap_or(&world), format!("tomatobot_{}_{start}", std::process::id()));
        let log = folder.join("gazebo.log");
        std::fs::write(&log, "")?;
        let server =
            Process::start(command(&partition, folder).args(["-s", "--headless-rendering", "-v3"]).arg(&world), &log)?;
        let _gui =
            gui.then(|| Process::start(command(&partition, folder).arg("-g"), &folder.join("gui.log"))).transpose()?;
        let mut node = Node::with_partition(&partition).context("gz-transport refuses a node")?;
        let trigger = node.advertise("/camera/trigger").context("gz-transport refuses a topic")?;
        let mut gazebo = Self { node, heard: Arc::default(), trigger, now: Duration::ZERO, server, _gui };
        gazebo.subscribe(&format!("{WORLD}/clock"), |heard, clock: Clock| heard.time = Some(time(&clock.sim)))?;
        gazebo.subscribe("/joints", |heard, joints| heard.joints = Some(joints))?;
        gazebo.subscribe("/camera/image", |heard, image| heard.images[0] = Some(image))?;
        gazebo.subscribe("/camera/depth_image", |heard, image| heard.images[1] = Some(image))?;
        gazebo.wait("its clock", PATIENCE, |heard| heard.time)?;
        let started = Instant::now();
        while !gazebo.node.topic_list().iter().any(|topic| topic == "/camera/depth_image") {
            ensure!(started.elapsed() < PATIENCE, "its camera does not start");
            gazebo.server.check(Some("[Err]"))?;
            std::thread::sleep(Duration::from_millis(100));
        }
        std::thread::sleep(Duration::from_millis(500));
        gazebo.render()?;
        gazebo.server.check(Some("[Err]")).map(|()| gazebo)
    }

    fn subscribe<T: gz_msgs_common::GzMessage>(&mut self, topic: &str, keep: fn(&mut Heard, T)) -> Result<()> {
        let heard = self.heard.clone();
        let is_subscribed = self.node.subscribe(topic, move |message: T| {
            keep(&mut heard.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner), message);
            heard.1.notify_all();
        });
        is_subscribed.then_some(()).with_context(|| format!("gz-transport refuses {topic}"))
    }

    fn wait<T>(&mut self, what: &str, limit: Duration, mut take: impl FnMut(&mut Heard) -> Option<T>) -> Result<T> {
        let started = Instant::now();
        while started.elapsed() < limit {
            let mut heard = self.heard.0.lock().map_err(|_| anyhow!("a Gazebo callback died"))?;
            if let Some(found) = take(&mut heard) {
                return Ok(found);
            }
            drop(self.heard.1.wait_timeout(heard, Duration::from_millis(20)));
            self.server.check(None)?;
        }
        Err(anyhow!("Gazebo does not send {what}"))
    }

    fn request(&mut self, service: &str, request: &impl gz_msgs_common::GzMessage) -> Result<()> {
        let answer: Option<(Boolean, bool)> = self.node.request(&format!("{WORLD}/{service}"), request, PATIENCE);
        answer
            .filter(|(done, is_answered)| done.data && *is_answered)
            .map(drop)
            .with_context(|| format!("Gazebo refuses {service}"))
    }

    /// Runs this many steps of the physics.
    pub fn step(&mut self, steps: u32) -> Result<()> {
        self.request("control", &WorldControl { pause: true, multi_step: steps, ..Default::default() })?;
        let end = self.now + Duration::from_millis((Greenhouse::STEP * 1e3) as u64) * steps;
        self.now = self.wait("the end of a step", PATIENCE, |heard| heard.time.filter(|&time| time >= end))?;
        Ok(())
    }

    /// Moves a static model, from the next step on.
    pub fn set_pose(&mut self, model: &str, pose: &Isometry3<f64>) -> Result<()> {
        let mut request = Pose { name: model.into(), ..Default::default() };
        let (place, turn) = (request.position.mut_or_insert_default(), request.orientation.mut_or_insert_default());
        [place.x, place.y, place.z] = pose.translation.vector.into();
        [turn.x, turn.y, turn.z, turn.w] = pose.rotation.coords.into();
        self.request("set_pose", &request)
    }

    /// The Sensors system deadlocks if time moves on while its thread has a job that it has not begun. A trigger
    /// gives it a second, empty one, so the paused server must come round a good many times first.
    fn let_renderer_rest(&mut self) -> Result<()> {
        (0..RESTING_ROUNDS).try_for_each(|_| self.wait("its clock", PATIENCE, |heard| heard.time.take()).map(drop))
    }

    /// Takes a step, and gives what the camera saw.
    fn render(&mut self) -> Result<[Image; 2]> {
        // A trigger can be lost while discovery settles.
        for limit in [5, 5, 20].map(Duration::from_secs) {
            self.step(1)?;
            let asked = self.now;
            ensure!(
                self.trigger.publish(&Boolean { data: true, ..Default::default() }),
                "gz-transport refuses a message"
            );
            let is_new = |image: &Option<Image>| image.as_ref().is_some_and(|image| time(&image.header.stamp) >= asked);
            let both = |heard: &mut Heard| {
                heard
                    .images
                    .iter()
                    .all(is_new)
                    .then(|| std::mem::take(&mut heard.images).map(Option::unwrap_or_default))
            };
            if let Ok(images) = self.wait("images", limit, both) {
                return self.let_renderer_rest().map(|()| images);
            }
        }
        Err(anyhow!("Gazebo's camera sends nothing"))
    }
}
