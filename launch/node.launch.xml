<!-- The node on any camera's topics. The other launch files include this one, so they take its arguments too. -->
<launch>
  <arg name="params" default="$(dirname)/tomatobot.yaml" description="The node's parameter file"/>
  <arg name="preset" default="$(var params)" description="A second one, whose values win"/>
  <arg name="namespace" default=""/>
  <arg name="use_sim_time" default="false"/>
  <arg name="color" default="color/image_raw"/>
  <arg name="color_info" default="color/camera_info"/>
  <arg name="depth" default="depth/image_raw"/>
  <arg name="depth_info" default="depth/camera_info"/>
  <arg name="rviz" default="false" description="Open RViz too"/>
  <arg name="command" default="node" description="`doctor` checks this set-up instead of running it"/>

  <node pkg="tomatobot" exec="tomatobot" args="$(var command)" namespace="$(var namespace)" output="screen" sigterm_timeout="15">
    <env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(dirname)/fastdds.xml)"/>
    <param from="$(var params)"/>
    <param from="$(var preset)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="color/image_raw" to="$(var color)"/>
    <remap from="color/image_raw/compressed" to="$(var color)/compressed"/>
    <remap from="color/camera_info" to="$(var color_info)"/>
    <remap from="depth/image_raw" to="$(var depth)"/>
    <remap from="depth/image_raw/compressedDepth" to="$(var depth)/compressedDepth"/>
    <remap from="depth/camera_info" to="$(var depth_info)"/>
  </node>

  <node if="$(var rviz)" pkg="rviz2" exec="rviz2" args="-d $(dirname)/tomatobot.rviz" namespace="$(var namespace)">
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>
</launch>
