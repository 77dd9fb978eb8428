<!-- The node with a RealSense of its own. It needs a build with TOMATOBOT_REALSENSE on. -->
<launch>
  <arg name="standalone" default="false" description="With no robot to give tf, fix the camera in odom"/>

  <node if="$(var standalone)" pkg="tf2_ros" exec="static_transform_publisher"
        args="--frame-id odom --child-frame-id camera_color_optical_frame --roll -1.5708 --yaw -1.5708"/>
  <include file="$(dirname)/node.launch.xml">
    <arg name="preset" value="$(dirname)/realsense.yaml"/>
  </include>
</launch>
