//! What `record` and `calibrate` share: a live camera's messages, until Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use anyhow::{Result, bail};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tomatobot::camera::{CameraConfig, Message, Source, open_realsense};

/// About two seconds of messages wait for a slow disk.
const QUEUE: usize = 400;
const TICK: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Live {
    /// Where live images come from [default: the configuration's, or topics]
    #[arg(long, value_enum)]
    source: Option<Source>,
    /// The RealSense's serial number
    #[arg(long)]
    serial: Option<String>,
    /// ROS's own arguments: remappings, the namespace
    #[arg(long, value_name = "ARG", num_args = 0.., allow_hyphen_values = true)]
    ros_args: Vec<String>,
}

impl Live {
    /// Calls `visit` with each message, and without one when none comes, until it returns false.
    /// tf comes from ROS, also beside a RealSense if this build has ROS.
    pub fn listen(&self, camera: &CameraConfig, mut visit: impl FnMut(Option<Message>) -> Result<bool>) -> Result<()> {
        let source = self.source.or(self.serial.as_ref().map(|_| Source::Realsense)).unwrap_or(camera.source);
        let camera = CameraConfig { source, serial: self.serial.clone().or(camera.serial.clone()), ..camera.clone() };
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, stop.clone())?;
        }
        let (sender, heard) = sync_channel(QUEUE);
        #[cfg(feature = "ros")]
        let _listener = tomatobot::ros::listen(source, sender.clone())?;
        #[cfg(not(feature = "ros"))]
        anyhow::ensure!(source == Source::Realsense, "{}", super::NO_ROS);
        // Only the threads keep a sender, so that their end is noticed.
        let device_sender = (source == Source::Realsense).then_some(sender);
        let _device = device_sender
            .map(|sender| open_realsense(&camera, "", move |news| _ = sender.try_send(news)))
            .transpose()?;

        // Declared after the threads so that it is dropped first, which frees any that waits on it.
        let (heard, mut trouble) = (heard, String::new());
        while !stop.load(Ordering::Relaxed) {
            let message = match heard.recv_timeout(TICK) {
                Ok(Ok(message)) => Some(message),
                Ok(Err(cause)) => {
                    if std::mem::replace(&mut trouble, cause) != trouble {
                        eprintln!("{trouble}");
                    }
                    None
                }
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => bail!("the camera's thread died"),
            };
            if !visit(message)? {
                break;
            }
        }
        Ok(())
    }
}
