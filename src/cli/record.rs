//! `record`: a camera and tf into an MCAP rosbag.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use tomatobot::camera::{Header, Image, Message, Pixels, RawImage, RgbdFrame, Stream, Transform};
use tomatobot::config::Config;
use tomatobot::recording::{Recording, Topics, Writer, seconds};

use super::live::Live;
use super::playback::each_shot;

#[derive(clap::Args)]
pub struct Record {
    /// The MCAP file to create
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Write this recording's frames, with depth registered to colour, instead of a live camera's
    #[arg(long, value_name = "RECORDING", conflicts_with_all = ["seconds", "source", "serial"])]
    from: Option<PathBuf>,
    #[command(flatten)]
    topics: Topics,
    /// The node's parameter file, for its camera
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    live: Live,
}

impl Record {
    pub fn run(self) -> Result<()> {
        let config = super::one_camera_config(self.config.as_deref())?;
        let context = || format!("cannot write {}", self.out.display());
        let (mut writer, mut images) = (Writer::create(&self.out).with_context(context)?, [0; 2]);
        let mut write = |message: Option<Message>, time| {
            if let Some(Message::Image(stream, _)) = message {
                images[stream as usize] += 1;
            }
            message
                .map_or(Ok(()), |message| writer.write(&message, time))
                .and_then(|()| writer.flush_if_due(time))
                .with_context(context)
        };
        let started = Instant::now();
        let outcome = match &self.from {
            Some(path) => self.convert(path, &config, |message, time| write(Some(message), time)),
            None => self.live.listen(&config.camera, |message| {
                write(message, SystemTime::UNIX_EPOCH.elapsed()?)?;
                Ok(self.seconds.is_none_or(|limit| started.elapsed() < limit))
            }),
        };
        let finished = writer.finish().with_context(context);
        if images == [0; 2] {
            std::fs::remove_file(&self.out)?;
        }
        outcome.and(finished)?;
        ensure!(
            !images.contains(&0),
            "{} colour and {} depth images arrived: check the topics' names",
            images[0],
            images[1]
        );
        println!("{} colour and {} depth images in {}", images[0], images[1], self.out.display());
        Ok(())
    }

    fn convert(
        &self,
        path: &Path,
        config: &Config,
        mut write: impl FnMut(Message, Duration) -> Result<()>,
    ) -> Result<()> {
        let recording = Recording::open(path, &self.topics, true)?;
        let shots = recording.shots(config, true)?;
        let (world, optical) = (shots.moves.then(|| shots.world_frame.clone()), config.camera.own_frame(""));
        let mut each = |frame: &RgbdFrame| {
            messages(frame, world.as_deref(), &optical).try_for_each(|message| write(message, frame.stamp()))
        };
        each_shot(path, shots, |_| (), |shot, ()| each(&shot.frame))?.finish()
    }
}

fn messages(frame: &RgbdFrame, world: Option<&str>, optical: &str) -> impl Iterator<Item = Message> {
    let header = |name: &str| Header { stamp: frame.stamp(), frame: name.into() };
    let pose = world.map(|world| Transform {
        header: header(world),
        child: optical.into(),
        pose: Transform::numbers(frame.pose()),
    });
    let colour = RawImage::packed(frame.colour().dimensions(), "rgb8", frame.colour().to_vec());
    let images = [(Stream::Colour, colour), (Stream::Depth, frame.depth().to_raw())].map(|(stream, raw)| {
        let image = Image { header: header(optical), pixels: Pixels::Raw(raw) };
        [Message::Info(stream, frame.intrinsics().info(header(optical))), Message::Image(stream, image)]
    });
    let pose = pose.map(|pose| Message::Transforms { transforms: vec![pose], is_static: false });
    pose.into_iter().chain(images.into_iter().flatten())
}
