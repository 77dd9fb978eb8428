//! One frame of the demo, built in for timing and for checking a GPU.

use std::time::Duration;

use anyhow::Result;
use image::RgbImage;

use crate::camera::{
    Capture, Header, Image, Info, Intrinsics, Pixels, RawImage, Rig, Stream, Transform, TransformTree,
};
use crate::photo;

/// A D435's depth camera has this share of its colour camera's focal length, and sits this many metres beside it.
const DEPTH_FOCAL: f64 = 0.7;
const DEPTH_OFFSET: f64 = 0.015;

/// The colour image, of 640x480 pixels.
pub fn photo() -> RgbImage {
    photo::decode(include_bytes!("../demo/recording/color/1.000.jpg")).expect("the tests read it").into_rgb8()
}

/// The frame as a D435 of this size would send it, with its depth not aligned.
pub fn capture(size: (u32, u32)) -> Result<Capture> {
    let original = Intrinsics::from_yaml(include_str!("../demo/recording/camera_info.yaml"))?;
    let (colour, depth) = (photo(), photo::decode(include_bytes!("../demo/recording/depth/1.000.png"))?.into_luma16());
    let (mut rig, mut tree) = (Rig::new(&Default::default())?, TransformTree::default());
    let (width, height) = (f64::from(size.0), f64::from(size.1));
    let mut shoot = |stream: Stream, frame: &str, zoom: f64| -> Result<Image> {
        let (focal, header) =
            (zoom * original.focal() * width / 640.0, Header { stamp: Duration::ZERO, frame: frame.into() });
        let k = vec![focal, 0.0, width / 2.0, 0.0, focal, height / 2.0, 0.0, 0.0, 1.0];
        let info = Info { header: header.clone(), size, k, model: String::new(), d: Vec::new() };
        rig.add_info(stream, &info);
        let camera = info.intrinsics()?;
        let source = |index: u32| {
            let ray = camera.ray([index % size.0, index / size.0].map(f64::from));
            let [u, v] = original.project(&ray.into()).unwrap_or_default();
            ((u as u32).min(639), (v as u32).min(479))
        };
        let sources = (0..size.0 * size.1).map(source);
        let raw = match stream {
            Stream::Colour => RawImage::packed(size, "rgb8", sources.flat_map(|at| colour[at].0).collect()),
            Stream::Depth => {
                RawImage::packed(size, "16UC1", sources.flat_map(|at| depth[at][0].to_le_bytes()).collect())
            }
        };
        Ok(Image { header, pixels: Pixels::Raw(raw) })
    };
    let (colour, depth) = (shoot(Stream::Colour, "colour", 1.0)?, shoot(Stream::Depth, "depth", DEPTH_FOCAL)?);
    let pose = [DEPTH_OFFSET, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0];
    let mounting = Transform { header: colour.header.clone(), child: depth.header.frame.clone(), pose };
    let geometry =
        tree.add(&mounting, true, Duration::ZERO).and_then(|()| rig.geometry(&tree, &colour.header, &depth.header));
    Ok(Capture { colour, depth, geometry: geometry.map_err(anyhow::Error::msg)? })
}
