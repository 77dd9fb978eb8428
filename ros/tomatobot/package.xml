<?xml version="1.0"?>
<package format="3">
  <name>tomatobot</name>
  <version>0.1.0</version>
  <description>Finds tomato flowers, fruit and diseased leaves in RGB-D frames, and sends arms goals to pick and spray</description>
  <maintainer email="maintainers@tomatobot.invalid">tomatobot maintainers</maintainer>
  <license>Apache-2.0</license>
  <license>CC-BY-NC-SA-4.0</license>
  <license>CC-BY-4.0</license>

  <!-- Also Rust 1.100 or later, from rustup: the rosdep key `cargo` gives an older one. -->
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>python3-pip</buildtool_depend>
  <build_depend>libclang-dev</build_depend>
  <depend>rcl</depend>
  <depend>rcl_action</depend>
  <depend>rmw_implementation</depend>

  <!-- r2r generates bindings for the packages that end in _msgs or _srvs, and does not follow their dependencies. -->
  <depend>std_msgs</depend>
  <depend>std_srvs</depend>
  <depend>geometry_msgs</depend>
  <depend>sensor_msgs</depend>
  <depend>visualization_msgs</depend>
  <depend>diagnostic_msgs</depend>
  <depend>rosgraph_msgs</depend>
  <depend>service_msgs</depend>
  <depend>trajectory_msgs</depend>
  <depend>tf2_msgs</depend>
  <depend>vision_msgs</depend>
  <depend>control_msgs</depend>
  <depend>tomatobot_msgs</depend>

  <exec_depend>launch_xml</exec_depend>
  <exec_depend>realsense2_camera</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosbag2</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>tf2_ros</exec_depend>

  <export><build_type>ament_cmake</build_type></export>
</package>
