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
    timeouts:
      goal: 30.0
      cancel: 3.0
      heartbeat: 2.0
    # The node cannot be enabled until you say where your arm may go:
    # workspace:
    #   frame: base_link
    #   min: [-0.4, 0.2, 0.6]
    #   max: [0.4, 0.8, 1.6]
