<?xml version="1.0"?>
<!-- A rail trolley that drives along x and works on the row at +y, with a six-axis arm, a gripper, a nozzle and a camera. -->
<robot name="picker">
  <material name="steel"><color rgba="0.55 0.57 0.6 1"/></material>
  <material name="white"><color rgba="0.85 0.85 0.85 1"/></material>
  <material name="dark"><color rgba="0.12 0.12 0.14 1"/></material>
  <material name="blue"><color rgba="0.1 0.25 0.55 1"/></material>

  <link name="base_link">
    <inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="-0.15 0 0.225"/><geometry><box size="1.0 0.5 0.25"/></geometry></collision>
    <visual><origin xyz="-0.15 0 0.225"/><geometry><box size="1.0 0.5 0.25"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="-0.42 0 0.55"/><geometry><cylinder radius="0.06" length="0.4"/></geometry></collision>
    <visual><origin xyz="-0.42 0 0.55"/><geometry><cylinder radius="0.06" length="0.4"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 -0.18 0.7"/><geometry><cylinder radius="0.015" length="0.7"/></geometry></collision>
    <visual><origin xyz="0 -0.18 0.7"/><geometry><cylinder radius="0.015" length="0.7"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 -0.14 1.04"/><geometry><box size="0.09 0.07 0.03"/></geometry></collision>
    <visual><origin xyz="0 -0.14 1.04"/><geometry><box size="0.09 0.07 0.03"/></geometry><material name="dark"/></visual>
    <collision><origin xyz="0 0.1 0.45"/><geometry><box size="0.3 0.26 0.2"/></geometry></collision>
    <visual><origin xyz="0 0.1 0.45"/><geometry><box size="0.3 0.26 0.2"/></geometry><material name="blue"/></visual>
  </link>
  <link name="camera_optical_frame"/>
  <joint name="camera_mount" type="fixed">
    <parent link="base_link"/><child link="camera_optical_frame"/><origin xyz="0 -0.1 1.04" rpy="-1.5707963267949 0 0"/>
  </joint>

  <link name="shoulder">
    <inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.075"/><geometry><cylinder radius="0.055" length="0.15"/></geometry></collision>
    <visual><origin xyz="0 0 0.075"/><geometry><cylinder radius="0.055" length="0.15"/></geometry><material name="white"/></visual>
  </link>
  <joint name="shoulder_pan" type="revolute">
    <parent link="base_link"/><child link="shoulder"/><origin xyz="-0.42 0 0.75"/>
    <axis xyz="0 0 1"/><limit lower="-3.1" upper="3.1" velocity="3" effort="1000"/>
  </joint>
  <link name="upper_arm">
    <inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.2"/><geometry><cylinder radius="0.04" length="0.4"/></geometry></collision>
    <visual><origin xyz="0 0 0.2"/><geometry><cylinder radius="0.04" length="0.4"/></geometry><material name="white"/></visual>
  </link>
  <joint name="shoulder_lift" type="revolute">
    <parent link="shoulder"/><child link="upper_arm"/><origin xyz="0 0 0.1"/>
    <axis xyz="0 1 0"/><limit lower="-1.9" upper="1.9" velocity="3" effort="1000"/>
  </joint>
  <link name="elbow">
    <inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.048"/></geometry></collision>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.048"/></geometry><material name="blue"/></visual>
  </link>
  <joint name="elbow_bend" type="revolute">
    <parent link="upper_arm"/><child link="elbow"/><origin xyz="0 0 0.4"/>
    <axis xyz="0 1 0"/><limit lower="-2.7" upper="2.7" velocity="3" effort="1000"/>
  </joint>
  <link name="forearm">
    <inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.25"/><geometry><cylinder radius="0.03" length="0.26"/></geometry></collision>
    <visual><origin xyz="0 0 0.25"/><geometry><cylinder radius="0.03" length="0.26"/></geometry><material name="white"/></visual>
  </link>
  <joint name="forearm_roll" type="revolute">
    <parent link="elbow"/><child link="forearm"/><origin xyz="0 0 0"/>
    <axis xyz="0 0 1"/><limit lower="-6.2" upper="6.2" velocity="4" effort="1000"/>
  </joint>
  <link name="wrist">
    <inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.04"/></geometry></collision>
    <visual><origin xyz="0 0 0"/><geometry><sphere radius="0.04"/></geometry><material name="blue"/></visual>
  </link>
  <joint name="wrist_bend" type="revolute">
    <parent link="forearm"/><child link="wrist"/><origin xyz="0 0 0.4"/>
    <axis xyz="0 1 0"/><limit lower="-2.2" upper="2.2" velocity="4" effort="1000"/>
  </joint>
  <link name="hand">
    <inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.111"/><geometry><cylinder radius="0.026" length="0.122"/></geometry></collision>
    <visual><origin xyz="0 0 0.111"/><geometry><cylinder radius="0.026" length="0.122"/></geometry><material name="dark"/></visual>
  </link>
  <joint name="wrist_roll" type="revolute">
    <parent link="wrist"/><child link="hand"/><origin xyz="0 0 0"/>
    <axis xyz="0 0 1"/><limit lower="-6.2" upper="6.2" velocity="5" effort="1000"/>
  </joint>

  <link name="left_finger">
    <inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0.0025 0.0425"/><geometry><box size="0.014 0.005 0.085"/></geometry></collision>
    <visual><origin xyz="0 0.0025 0.0425"/><geometry><box size="0.014 0.005 0.085"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 -0.0075 -0.004"/><geometry><box size="0.014 0.025 0.008"/></geometry></collision>
    <visual><origin xyz="0 -0.0075 -0.004"/><geometry><box size="0.014 0.025 0.008"/></geometry><material name="steel"/></visual>
  </link>
  <joint name="grip" type="prismatic">
    <parent link="hand"/><child link="left_finger"/><origin xyz="0 0 0.172"/>
    <axis xyz="0 1 0"/><limit lower="0" upper="0.045" velocity="0.2" effort="1000"/>
  </joint>
  <link name="right_finger">
    <inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 -0.0025 0.0425"/><geometry><box size="0.014 0.005 0.085"/></geometry></collision>
    <visual><origin xyz="0 -0.0025 0.0425"/><geometry><box size="0.014 0.005 0.085"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 0.0075 -0.004"/><geometry><box size="0.014 0.025 0.008"/></geometry></collision>
    <visual><origin xyz="0 0.0075 -0.004"/><geometry><box size="0.014 0.025 0.008"/></geometry><material name="steel"/></visual>
  </link>
  <joint name="grip_mirror" type="prismatic">
    <parent link="hand"/><child link="right_finger"/><origin xyz="0 0 0.172"/>
    <axis xyz="0 -1 0"/><limit lower="0" upper="0.045" velocity="0.2" effort="1000"/><mimic joint="grip"/>
  </joint>
  <link name="tool"/>
  <joint name="tool_mount" type="fixed">
    <parent link="hand"/><child link="tool"/><origin xyz="0 0 0.252"/>
  </joint>
  <link name="nozzle"/>
  <joint name="nozzle_mount" type="fixed">
    <parent link="hand"/><child link="nozzle"/><origin xyz="0 0 0.174"/>
  </joint>
</robot>
