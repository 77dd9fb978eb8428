//! A RealSense camera, opened through librealsense and opened again whenever it is lost.

use std::collections::HashSet;
use std::ffi::CString;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context as _, Result, bail, ensure};
use nalgebra::{Isometry3, Matrix3, Rotation3};
use realsense_rust::config::Config;
use realsense_rust::context::Context;
use realsense_rust::frame::{ColorFrame, DepthFrame, FrameEx, ImageFrame};
use realsense_rust::kind::{
    Rs2CameraInfo, Rs2DistortionModel, Rs2Format, Rs2Option, Rs2StreamKind, Rs2TimestampDomain,
};
use realsense_rust::pipeline::{ActivePipeline, FrameWaitError, InactivePipeline};

use super::{CameraConfig, Header, Image, Info, Message, Pixels, RawImage, Stream, Transform};
use crate::background::Background;

/// A device takes a few seconds over its first frame, and is lost when it then pauses.
const FIRST_FRAME: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(500);
const WAIT: Duration = Duration::from_millis(100);

/// Hands `sink` the messages of the camera with this name, or why there are none, until the result is dropped.
pub fn open_realsense(
    camera: &CameraConfig,
    name: &str,
    mut sink: impl FnMut(Result<Message, String>) + Send + 'static,
) -> Result<Background> {
    let (camera, frame) = (camera.clone(), camera.own_frame(name));
    Ok(Background::start(move |go_on| {
        while go_on() {
            if let Err(error) = play(&camera, &frame, go_on, |message| sink(Ok(message))) {
                sink(Err(format!("RealSense: {error:#}").replace('\n', " ")));
                std::thread::sleep(RETRY);
            }
        }
    }))
}

fn play(camera: &CameraConfig, frame: &str, go_on: &dyn Fn() -> bool, mut sink: impl FnMut(Message)) -> Result<()> {
    let mut pipeline = open(camera)?;
    // Asking a frame for its unit leaks the sensor, and with it the device.
    let sensors = pipeline.profile().device().sensors();
    let unit =
        sensors.iter().find_map(|sensor| sensor.get_option(Rs2Option::DepthUnits)).context("it has no depth unit")?;
    let (mut due, mut last) = (Instant::now() + FIRST_FRAME, [None; 2]);
    while go_on() {
        ensure!(Instant::now() < due, "the frames stopped; reconnecting");
        match pipeline.wait(Some(WAIT)) {
            Ok(frames) => {
                let colour = frames.frames_of_type::<ColorFrame>().pop();
                let Some((colour, depth)) = colour.zip(frames.frames_of_type::<DepthFrame>().pop()) else { continue };
                // A stream that is late or dead has its last image offered again.
                let numbers = [Some(colour.frame_number()), Some(depth.frame_number())];
                if numbers[0] != last[0] && numbers[1] != last[1] {
                    messages(&colour, &depth, unit, frame, camera.file.is_none())?.into_iter().for_each(&mut sink);
                    (due, last) = (Instant::now() + SILENCE, numbers);
                }
            }
            Err(FrameWaitError::DidTimeoutBeforeFrameArrival) => {}
            Err(error) => bail!("{error}; reconnecting"),
        }
    }
    Ok(())
}

fn open(camera: &CameraConfig) -> Result<ActivePipeline> {
    let (context, mut config) = (Context::new()?, Config::new());
    let [width, height, rate] = match &camera.file {
        Some(file) => {
            file.metadata().with_context(|| file.display().to_string())?;
            config.enable_device_from_file(file, false)?;
            // Whatever was recorded.
            [0; 3]
        }
        None => [camera.size[0], camera.size[1], camera.rate].map(usize::from),
    };
    if let Some(serial) = &camera.serial {
        config.enable_device_from_serial(&CString::new(&**serial)?)?;
    }
    config.enable_stream(Rs2StreamKind::Color, None, width, height, Rs2Format::Rgb8, rate)?;
    config.enable_stream(Rs2StreamKind::Depth, None, width, height, Rs2Format::Z16, rate)?;
    let pipeline = InactivePipeline::try_from(&context)?;
    if pipeline.can_resolve(&config) {
        return pipeline.start(Some(config));
    }
    let devices = context.query_devices(HashSet::new());
    let serials: Vec<_> =
        devices.iter().filter_map(|device| device.info(Rs2CameraInfo::SerialNumber)?.to_str().ok()).collect();
    match (&camera.serial, &camera.file) {
        (Some(serial), _) if !serials.contains(&&**serial) => {
            bail!("no device has the serial {serial}; found {serials:?}")
        }
        (_, Some(file)) => bail!("{} holds no RGB8 colour and Z16 depth that librealsense can play", file.display()),
        _ if serials.is_empty() => bail!("no device is connected"),
        _ => bail!("the device does not offer {width}x{height} at {rate} Hz in colour and depth (is it on USB 3?)"),
    }
}

fn messages(colour: &ColorFrame, depth: &DepthFrame, unit: f32, frame: &str, is_live: bool) -> Result<Vec<Message>> {
    // A file's stamps are of its own day, and a device's own clock is not the host's.
    let is_on_host_clock = |domain| is_live && domain != Rs2TimestampDomain::HardwareClock;
    let stamps = if is_on_host_clock(colour.timestamp_domain()) && is_on_host_clock(depth.timestamp_domain()) {
        [colour.timestamp(), depth.timestamp()].map(|ms| Duration::try_from_secs_f64(ms / 1e3).unwrap_or_default())
    } else {
        [SystemTime::UNIX_EPOCH.elapsed()?; 2]
    };
    // A robot's description may have a depth frame too, so this one has a name of its own.
    let of_colour = Header { stamp: stamps[0], frame: frame.into() };
    let of_depth = Header { stamp: stamps[1], frame: format!("{frame}_stereo") };

    let extrinsics = depth.stream_profile().extrinsics(colour.stream_profile())?;
    let rotation = Rotation3::from_matrix_unchecked(Matrix3::from_column_slice(&extrinsics.rotation()).cast::<f64>());
    let pose = Isometry3::from_parts(extrinsics.translation().map(f64::from).into(), rotation.into());
    let between =
        Transform { header: of_colour.clone(), child: of_depth.frame.clone(), pose: Transform::numbers(&pose) };
    Ok(vec![
        Message::Transforms { transforms: vec![between], is_static: true },
        Message::Info(Stream::Colour, info(colour, &of_colour)?),
        Message::Info(Stream::Depth, info(depth, &of_depth)?),
        Message::Image(Stream::Depth, image(depth, of_depth, "16UC1", unit)),
        Message::Image(Stream::Colour, image(colour, of_colour, "rgb8", RawImage::MILLIMETRE)),
    ])
}

fn info(frame: &impl FrameEx, header: &Header) -> Result<Info> {
    let own = frame.stream_profile().intrinsics()?;
    let model = match own.distortion().model {
        Rs2DistortionModel::KannalaBrandt => "equidistant",
        Rs2DistortionModel::FThetaFisheye => "ftheta",
        // librealsense projects with all three Brown-Conrady kinds in the forward direction.
        _ => "plumb_bob",
    };
    Ok(Info {
        header: header.clone(),
        size: (own.width() as u32, own.height() as u32),
        k: [own.fx(), 0.0, own.ppx(), 0.0, own.fy(), own.ppy(), 0.0, 0.0, 1.0].map(f64::from).into(),
        model: model.into(),
        d: own.distortion().coeffs.map(f64::from).into(),
    })
}

fn image<Kind>(frame: &ImageFrame<Kind>, header: Header, encoding: &str, depth_unit: f32) -> Image {
    // SAFETY: the frame owns `get_data_size` bytes there, and outlives the copy.
    #[expect(unsafe_code)]
    let data =
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(frame.get_data()).cast(), frame.get_data_size()) }
            .to_vec();
    let (size, step) = ((frame.width() as u32, frame.height() as u32), frame.stride() as u32);
    Image {
        header,
        pixels: Pixels::Raw(RawImage { size, encoding: encoding.into(), big_endian: false, step, data, depth_unit }),
    }
}
