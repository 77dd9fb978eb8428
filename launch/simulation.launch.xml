<!-- The node and the arm adapter for a simulator of your own, which offers /clock, the camera, tf, robot_description
     and the controllers. The defaults are for sim/robot/picker.urdf. `./run sim` needs no launch file. -->
<launch>
  <arg name="params" default="$(dirname)/../sim/robot/node.yaml" description="The node's parameter file"/>
  <arg name="arm_params" default="$(dirname)/arm.yaml" description="The adapter's"/>
  <arg name="namespace" default=""/>

  <node pkg="tomatobot" exec="tomatobot" args="arm" namespace="$(var namespace)" output="screen">
    <param from="$(var arm_params)"/>
    <param name="use_sim_time" value="true"/>
  </node>
  <include file="$(dirname)/node.launch.xml">
    <arg name="use_sim_time" value="true"/>
  </include>
</launch>
