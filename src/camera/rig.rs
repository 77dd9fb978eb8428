//! Puts one camera's messages and the transform tree together, or says what is missing.

use anyhow::Result;
use nalgebra::Isometry3;

use super::{
    CameraConfig, FrameError, Frames, Header, Image, Info, Intrinsics, Registrar, RgbdFrame, Stream, TransformTree,
    WantedFrames,
};
use crate::calibrate::HandEye;

/// A pair of images with all that is needed to make a frame of them.
pub struct Capture {
    /// The colour image.
    pub colour: Image,
    /// The depth image.
    pub depth: Image,
    /// Their cameras.
    pub geometry: Geometry,
}

/// A camera at one moment.
pub struct Geometry {
    /// The colour camera's frame.
    pub optical_frame: String,
    intrinsics: Intrinsics,
    /// The depth camera and its place in the colour frame, unless depth is aligned already.
    unaligned: Option<(Intrinsics, Isometry3<f64>)>,
    pose: Isometry3<f64>,
    /// The wanted frames.
    pub frames: Frames,
    /// Why an optional one of them is missing although the tree has it, as when its transform is yet to come.
    pub awaited: Option<String>,
}

impl Capture {
    /// Decodes the images, and registers depth to colour.
    pub fn frame(&self, registrar: &mut Registrar) -> Result<RgbdFrame, FrameError> {
        let Geometry { intrinsics, unaligned, pose, .. } = &self.geometry;
        let (colour, mut depth) = (self.colour.pixels.colour()?, self.depth.pixels.depth()?);
        if let Some((own, to_colour)) = unaligned {
            // Checked first, as registering takes the memory that the calibration asks for.
            intrinsics.check_size("colour", colour.dimensions())?;
            depth = registrar.register(&depth, own, to_colour, intrinsics)?;
        }
        RgbdFrame::new(self.colour.header.stamp, colour, depth, intrinsics.clone(), *pose)
    }
}

/// What is known of one camera.
#[derive(Clone)]
pub struct Rig {
    /// The frame that poses are given in; without one, the optical frame.
    pub world_frame: Option<String>,
    /// The other frames to look up for each image.
    pub wanted: WantedFrames,
    optical_frame: Option<String>,
    hand_eye: Option<HandEye>,
    own_intrinsics: Option<Intrinsics>,
    /// By stream.
    told: [Option<Result<Intrinsics, FrameError>>; 2],
}

impl Rig {
    /// Reads the camera's calibration files.
    pub fn new(camera: &CameraConfig) -> Result<Self> {
        Ok(Self {
            world_frame: None,
            wanted: WantedFrames::default(),
            optical_frame: camera.optical_frame.clone(),
            hand_eye: camera.hand_eye.as_deref().map(HandEye::read).transpose()?,
            own_intrinsics: camera.intrinsics.as_deref().map(Intrinsics::read).transpose()?,
            told: [None, None],
        })
    }

    /// Takes in a stream's calibration.
    pub fn add_info(&mut self, stream: Stream, info: &Info) {
        self.told[stream as usize] = Some(info.intrinsics());
    }

    /// The optical frame of a colour image.
    pub fn optical_frame<'a>(&'a self, colour: &'a Header) -> &'a str {
        self.optical_frame.as_ref().unwrap_or(&colour.frame)
    }

    /// The frame through which the camera hangs in the tree.
    pub fn mount<'a>(&'a self, colour: &'a Header) -> &'a str {
        self.hand_eye.as_ref().map_or(self.optical_frame(colour), HandEye::mount)
    }

    /// A stream's camera.
    pub fn intrinsics(&self, stream: Stream) -> Result<&Intrinsics, String> {
        match (&self.own_intrinsics, &self.told[stream as usize]) {
            (Some(own), _) if stream == Stream::Colour => Ok(own),
            (_, Some(told)) => told.as_ref().map_err(|error| format!("{}: {error}", stream.info_topic())),
            (_, None) => Err(format!("nothing has arrived on {}", stream.info_topic())),
        }
    }

    /// Both cameras at the colour image's time.
    pub fn geometry(&self, tree: &TransformTree, colour: &Header, depth: &Header) -> Result<Geometry, String> {
        let intrinsics = self.intrinsics(Stream::Colour)?;
        // A driver that aligns depth copies its own colour calibration, whatever file stands in for that.
        let is_copy = self.told[1].is_some() && self.told[0] == self.told[1];
        let of_depth = if is_copy { intrinsics } else { self.intrinsics(Stream::Depth)? };
        let (optical_frame, stamp) = (self.optical_frame(colour), colour.stamp);
        let to_colour = match &depth.frame {
            same if *same == colour.frame => Isometry3::identity(),
            own => tree.lookup(optical_frame, own, stamp)?,
        };

        let world = self.world_frame.as_deref().unwrap_or(optical_frame);
        let pose = match &self.hand_eye {
            Some(hand_eye) if self.world_frame.is_some() => {
                tree.lookup(world, hand_eye.mount(), stamp)?
                    * hand_eye.pose
                    * tree.lookup(&hand_eye.camera_frame, optical_frame, stamp)?
            }
            _ => tree.lookup(world, optical_frame, stamp)?,
        };
        let (mut frames, mut awaited) = (Frames::default(), None);
        for frame in self.wanted.needed.union(&self.wanted.optional) {
            match tree.lookup(world, frame, stamp) {
                Ok(pose) => _ = frames.0.insert(frame.clone(), pose),
                Err(cause) if self.wanted.needed.contains(frame) => return Err(cause),
                Err(cause) => awaited = awaited.or(tree.connects(world, frame).then_some(cause)),
            }
        }
        Ok(Geometry {
            optical_frame: optical_frame.into(),
            intrinsics: intrinsics.clone(),
            unaligned: (of_depth != intrinsics || to_colour != Isometry3::identity())
                .then(|| (of_depth.clone(), to_colour)),
            pose,
            frames,
            awaited,
        })
    }
}
