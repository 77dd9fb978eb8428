<!-- The node on a rosbag, by the bag's clock. For a bag that `tomatobot record` did not write, name its topics. -->
<launch>
  <arg name="bag" description="An MCAP file, or a bag's folder"/>

  <executable cmd="ros2 bag play $(var bag) --loop --clock 100" output="screen">
    <env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(dirname)/fastdds.xml)"/>
  </executable>
  <include file="$(dirname)/node.launch.xml">
    <arg name="use_sim_time" value="true"/>
  </include>
</launch>
