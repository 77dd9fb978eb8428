"""Recordings written by other people's code: `rosbags` for MCAP, and librealsense for its own format."""

import io
import struct
import time

import numpy as np
import pyrealsense2 as rs
from PIL import Image
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

STORE = get_typestore(Stores.ROS2_JAZZY)
K = [600.0, 0.0, 319.5, 0.0, 600.0, 239.5, 0.0, 0.0, 1.0]
ALIGNED = (np.eye(3), [0, 0, 0])


def make(kind, **fields):
    package, name = kind.split("/")
    return STORE.types[f"{package}/msg/{name}"](**fields)


def header(seconds, frame):
    sec, nanosec = divmod(round(seconds * 1e9), 10**9)
    return make("std_msgs/Header", stamp=make("builtin_interfaces/Time", sec=sec, nanosec=nanosec), frame_id=frame)


def raw(head, pixels, encoding, padding=0):
    rows = np.pad(np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1), [(0, 0), (0, padding)])
    size = {"height": pixels.shape[0], "width": pixels.shape[1], "step": rows.shape[1]}
    big = int(pixels.dtype.byteorder == ">")
    return make("sensor_msgs/Image", header=head, encoding=encoding, is_bigendian=big, data=rows.ravel(), **size)


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def compressed(head, form, data):
    return make("sensor_msgs/CompressedImage", header=head, format=form, data=np.frombuffer(data, np.uint8))


def inverse_depth(head, metres):
    gain, offset = 100.0 * 101, 1 - 100.0 * 101 / 10
    values = (gain / metres + offset).round().astype(np.uint16)
    return compressed(head, "32FC1; compressedDepth png", struct.pack("<iff", 0, gain, offset) + png(values))


def info(head, k=K, d=(), size=(640, 480)):
    roi = make("sensor_msgs/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False)
    lens = {"distortion_model": "plumb_bob", "d": np.array(d, float), "k": np.array(k, float)}
    rest = {"r": np.eye(3).ravel(), "p": np.zeros(12), "binning_x": 0, "binning_y": 0, "roi": roi}
    return make("sensor_msgs/CameraInfo", header=head, width=size[0], height=size[1], **lens, **rest)


def tf(head, child, pose):
    transform = make(
        "geometry_msgs/Transform",
        translation=make("geometry_msgs/Vector3", **dict(zip("xyz", pose[:3]))),
        rotation=make("geometry_msgs/Quaternion", **dict(zip("xyzw", pose[3:]))),
    )
    stamped = make("geometry_msgs/TransformStamped", header=head, child_frame_id=child, transform=transform)
    return make("tf2_msgs/TFMessage", transforms=[stamped])


def write_rosbag(folder, messages, zstd=False):
    """Writes (topic, message) pairs in their order, and returns the bag's one file."""
    writer, connections = Writer(folder, version=9, storage_plugin=StoragePlugin.MCAP), {}
    if zstd:
        writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    with writer:
        for number, (topic, message) in enumerate(messages):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=STORE)
            writer.write(connections[topic], 10**9 + number * 10**7, STORE.serialize_cdr(message, message.__msgtype__))
    return next(folder.glob("*.mcap"))


def read_rosbag(file):
    """Each topic's messages."""
    by_topic = {}
    with Reader(file) as reader:
        for connection, _, data in reader.messages():
            by_topic.setdefault(connection.topic, []).append(STORE.deserialize_cdr(data, connection.msgtype))
    return by_topic


def write_realsense_bag(path, colour, depth, unit, frames, depth_k=K, to_colour=ALIGNED):
    """Records a software device that shows one scene. `depth` is in metres."""
    device, streams = rs.software_device(), []
    device.register_info(rs.camera_info.serial_number, "123")
    for uid, (kind, form, k, pixels) in enumerate(
        [
            (rs.stream.depth, rs.format.z16, depth_k, (depth / unit).round().astype(np.uint16)),
            (rs.stream.color, rs.format.rgb8, K, colour),
        ]
    ):
        lens, stream = rs.intrinsics(), rs.video_stream()
        lens.height, lens.width = stream.height, stream.width = pixels.shape[:2]
        lens.fx, lens.ppx, lens.fy, lens.ppy, lens.model = k[0], k[2], k[4], k[5], rs.distortion.brown_conrady
        stream.type, stream.fmt, stream.index, stream.uid, stream.fps = kind, form, 0, uid, 30
        stream.bpp, stream.intrinsics = pixels[0, 0].nbytes, lens
        sensor = device.add_sensor(str(kind))
        streams.append((sensor, sensor.add_video_stream(stream), np.ascontiguousarray(pixels)))
    streams[0][0].add_read_only_option(rs.option.depth_units, unit)
    extrinsics = rs.extrinsics()
    extrinsics.rotation, extrinsics.translation = list(to_colour[0].T.ravel()), list(to_colour[1])
    streams[0][1].register_extrinsics_to(streams[1][1], extrinsics)

    recorder = rs.recorder(str(path), device)
    for sensor, profile, _ in streams:
        sensor.open(profile)
        sensor.start(lambda _: None)
    for number in range(frames):
        for sensor, profile, pixels in streams:
            frame = rs.software_video_frame()
            frame.pixels, frame.bpp, frame.stride = pixels, pixels[0, 0].nbytes, pixels[0].nbytes
            frame.timestamp, frame.domain = 1000 + number * 1000 / 30, rs.timestamp_domain.hardware_clock
            frame.frame_number, frame.profile, frame.depth_units = number + 1, profile.as_video_stream_profile(), unit
            sensor.on_video_frame(frame)
        time.sleep(1 / 30)
    for sensor, *_ in streams:
        sensor.stop()
        sensor.close()
    del recorder
    return path


def aligned_by_librealsense(path):
    """The first depth image, as librealsense aligns it, in metres.

    Its values stay distances along the depth camera's axis. The second image has them along the colour camera's.
    """
    # A pipeline loses the first frames of a file, so they are taken from the sensors, one at a time.
    device, first = rs.context().load_device(str(path)), {}
    for sensor in device.query_sensors():
        profile, queue = sensor.get_stream_profiles()[0], rs.frame_queue(100, keep_frames=True)
        sensor.open(profile)
        sensor.start(queue)
        first[profile.stream_type()] = queue.wait_for_frame(20_000)
        sensor.stop()
        sensor.close()
    pair = rs.processing_block(lambda _, to: to.frame_ready(to.allocate_composite_frame(list(first.values()))))
    paired = []
    pair.start(paired.append)
    pair.invoke(first[rs.stream.depth])
    depth = rs.align(rs.stream.color).process(paired[0].as_frameset()).get_depth_frame()
    metres = np.array(depth.get_data()) * depth.get_units()
    colour = first[rs.stream.color].profile.as_video_stream_profile()
    lens, to_depth = colour.get_intrinsics(), colour.get_extrinsics_to(first[rs.stream.depth].profile)
    rows, columns = np.indices(metres.shape)
    rays = np.dstack([(columns - lens.ppx) / lens.fx, (rows - lens.ppy) / lens.fy, np.ones_like(metres)])
    return metres, (metres - to_depth.translation[2]) / (rays @ to_depth.rotation[2::3])
