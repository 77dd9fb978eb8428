<!-- The node behind Intel's driver, realsense-ros. -->
<launch>
  <arg name="driver" default="true" description="Start the driver too"/>
  <arg name="camera" default="/camera/camera" description="Where its topics are"/>
  <arg name="standalone" default="false" description="With no robot to give tf, fix the camera in odom"/>

  <node if="$(var driver)" pkg="realsense2_camera" exec="realsense2_camera_node" namespace="/camera" name="camera" output="screen">
    <env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(dirname)/fastdds.xml)"/>
    <param name="enable_sync" value="true"/>
    <param name="enable_infra1" value="false"/>
    <param name="enable_infra2" value="false"/>
  </node>
  <node if="$(var standalone)" pkg="tf2_ros" exec="static_transform_publisher" args="--frame-id odom --child-frame-id camera_link"/>

  <include file="$(dirname)/node.launch.xml">
    <arg name="color" value="$(var camera)/color/image_raw"/>
    <arg name="color_info" value="$(var camera)/color/camera_info"/>
    <arg name="depth" value="$(var camera)/depth/image_rect_raw"/>
    <arg name="depth_info" value="$(var camera)/depth/camera_info"/>
  </include>
</launch>
