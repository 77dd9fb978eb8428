//! Makes frames of a bag's messages, oldest first, dropping none.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::{Bag, Messages, Shot, Shots, Skipped};
use crate::camera::{
    Capture, Header, Image, Message, Registrar, Rig, Stream, Synchroniser, TransformTree, has_jumped_back,
};
use crate::config::Config;

/// How long an image waits for its partner and its transforms, and how many may wait.
const LOOK_AHEAD: Duration = Duration::from_secs(2);
const WAITING: usize = 32;

pub struct Assembler<'a> {
    messages: Messages<'a>,
    rig: Rig,
    tree: TransformTree,
    sync: Synchroniser<Image>,
    registrar: Registrar,
    /// Each stream's newest stamp.
    latest: [Duration; 2],
    /// An image from after a reset of the clock, which waits until the earlier ones are out.
    after_jump: Option<(Stream, Image)>,
    has_ended: bool,
}

impl<'a> Assembler<'a> {
    pub fn shots(bag: &'a dyn Bag, mut rig: Rig, config: &Config, posed: bool) -> Result<Shots<'a>> {
        let (tree, first) = survey(bag);
        let (mount, wanted) = (rig.mount(&first), &config.world_frame);
        let found = tree.world_for(mount, wanted);
        // With the world in the file and no way to it, each frame says which transform it lacks.
        let world = found.or(tree.knows(wanted).then_some(wanted)).filter(|_| posed).map(String::from);
        let world_frame = world.clone().unwrap_or_else(|| rig.optical_frame(&first).into());
        ensure!(
            !posed || world_frame == *wanted || !config.has_box_in_world(),
            "a workspace, crate or keep-out box is in {wanted}, and the recording's transforms lead only to {world_frame}"
        );
        let moves = world.is_some();
        rig.world_frame = world;
        if posed {
            rig.wanted = config.wanted_frames();
        }
        let sync = Synchroniser::new(bag.tolerance().unwrap_or_default().max(config.sync_tolerance), WAITING);
        let (messages, tree) = (bag.messages(), TransformTree::lasting());
        let frames = Box::new(Self {
            messages,
            rig,
            tree,
            sync,
            registrar: Registrar::default(),
            latest: [Duration::ZERO; 2],
            after_jump: None,
            has_ended: false,
        });
        Ok(Shots { world_frame, moves, frames })
    }

    fn add(&mut self, message: Message) -> Result<(), Skipped> {
        match message {
            Message::Info(stream, info) => self.rig.add_info(stream, &info),
            Message::Image(stream, image) if has_jumped_back(self.latest[stream as usize], image.header.stamp) => {
                self.after_jump = Some((stream, image));
            }
            Message::Image(stream, image) => self.add_image(stream, image),
            Message::Transforms { transforms, is_static } => {
                let added = transforms.iter().map(|one| self.tree.add(one, is_static, one.header.stamp));
                let refusal = added.filter_map(Result::err).reduce(|first, _| first);
                refusal.map_or(Ok(()), |cause| Err(Skipped::Incomplete { name: "a transform".into(), cause }))?;
            }
        }
        Ok(())
    }

    fn add_image(&mut self, stream: Stream, image: Image) {
        self.latest[stream as usize] = self.latest[stream as usize].max(image.header.stamp);
        match stream {
            Stream::Colour => self.sync.add_colour(image.header.stamp, image),
            Stream::Depth => self.sync.add_depth(image.header.stamp, image),
        }
    }

    fn shot(&mut self, colour: Image, depth: Option<Image>) -> Result<Shot, Skipped> {
        let stamp = colour.header.stamp;
        let name = format!("{}.{:09}", stamp.as_secs(), stamp.subsec_nanos());
        let lacks = |cause| Skipped::Incomplete { name: name.clone(), cause };
        self.tree.advance_to(stamp);
        let depth = depth.ok_or_else(|| lacks("there is no depth image within sync_tolerance of its time".into()))?;
        let geometry = self.rig.geometry(&self.tree, &colour.header, &depth.header).map_err(lacks)?;
        let frames = geometry.frames.clone();
        let frame = Capture { colour, depth, geometry }.frame(&mut self.registrar);
        Ok(Shot { frame: frame.map_err(|error| Skipped::Damaged(anyhow!("{name}: {error}")))?, name, frames })
    }
}

impl Iterator for Assembler<'_> {
    type Item = Result<Shot, Skipped>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let is_draining = self.has_ended || self.after_jump.is_some();
            let due =
                if is_draining { Duration::MAX } else { self.latest[0].max(self.latest[1]).saturating_sub(LOOK_AHEAD) };
            if let Some((colour, depth)) = self.sync.take_oldest(due) {
                return Some(self.shot(colour, depth));
            }
            if let Some((stream, image)) = self.after_jump.take() {
                self.sync.restart();
                self.tree.restart();
                self.latest = [Duration::ZERO; 2];
                self.add_image(stream, image);
            }
            if self.has_ended {
                return None;
            }
            match self.messages.next().map(|message| self.add(message?)) {
                None => self.has_ended = true,
                Some(Err(skipped)) => return Some(Err(skipped)),
                Some(Ok(())) => {}
            }
        }
    }
}

/// The transforms of the first seconds, and the first colour image's header.
fn survey(bag: &dyn Bag) -> (TransformTree, Header) {
    let (mut tree, mut first) = (TransformTree::default(), None::<Header>);
    for message in bag.messages().flatten() {
        match message {
            Message::Image(Stream::Colour, Image { header, .. }) => {
                let stamp = header.stamp;
                if first.get_or_insert(header).stamp.abs_diff(stamp) > LOOK_AHEAD {
                    break;
                }
            }
            Message::Transforms { transforms, is_static } => {
                // Playing names the ones that are refused.
                transforms.iter().for_each(|one| _ = tree.add(one, is_static, one.header.stamp));
            }
            _ => {}
        }
    }
    (tree, first.unwrap_or_default())
}
