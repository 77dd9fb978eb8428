# The node's parameters at their defaults, for --params-file and for `replay --config`. docs/ros.md explains each.
/**:
  ros__parameters:
    models: [organs]
    device: auto
    threads: 0
    world_frame: odom
    sync_tolerance: 0.017
    max_frame_age: 1.0
    min_views: 3
    camera:
      source: topics
      size: [640, 480]
      rate: 30
    fruit_classes: [green, turning, red]
    pick:
      classes: [red]
      min_score: 0.5
      min_agreement: 0.9
      radius: [0.005, 0.08]
      max_uncertainty: 0.008
      approach: 0.1
      check_approach: true
      brush_leaves: false
      clearance: 0.003
      max_tilt_degrees: 60.0
      max_attempts: 3
      verify: true
    spray:
      min_views: 4
      min_score: 0.3
      min_agreement: 0.8
      protected: [turning, red]
      fruit_margin: 0.02
      overshoot: 0.1
      place_tolerance: 0.02
      zone: 1.5
      max_speed: 0.3
      latency: 1.0
      lifetime: 10.0
      canopy_height: 2.0
    jobs: [pick, spray]
    gripper:
      fingers: 2
      max_opening: 0.1
      finger_width: 0.014
      finger_thickness: 0.005
      finger_length: 0.08
      fingertip: 0.008
      body_radius: 0.055
      max_force: 10.0
      detach: pull
      pull: 0.03
      twist_degrees: 60.0
    nozzle:
      cone_degrees: 30.0
      flow: 5.0
      max_stand_off: 0.3
      body_radius: 0.03
    arm_spacing: 0.3
    trolley:
      frame: base_link
      max_speed: 0.01
      settle: 0.3
    journal:
      frame: map
    timeouts:
      goal: 30.0
      cancel: 3.0
      heartbeat: 2.0
    # The node cannot be enabled until you say where your arm may go:
    # workspace:
    #   frame: base_link
    #   min: [-0.4, 0.2, 0.6]
    #   max: [0.4, 0.8, 1.6]
