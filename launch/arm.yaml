# The parameters of `tomatobot arm`, for the robot in sim/robot/picker.urdf. docs/arm.md explains each.
/**:
  ros__parameters:
    base_link: base_link
    controller: joint_trajectory_controller/follow_joint_trajectory
    home: [0.2, 0.39, 2.36, 1.75, 1.5, 0.0]
    speed: 0.5
    acceleration: 3.0
    tool_speed: 0.15
    clearance: 0.01
    max_goal_age: 2.5
    gripper:
      link: tool
      controller: gripper_controller/gripper_cmd
      joint: grip
      positions: [0.0, 0.045]
      max_opening: 0.09
    nozzle:
      link: nozzle
      controller: valve_controller/follow_joint_trajectory
      joint: valve
      product: copper
      has_flow_sensor: false
