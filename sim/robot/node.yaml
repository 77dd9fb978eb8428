# The node's parameters for picker.urdf.
/**:
  ros__parameters:
    threads: 2
    workspace:
      frame: base_link
      min: [-0.25, 0.2, 0.75]
      max: [0.3, 0.8, 1.45]
    pick:
      brush_leaves: true
    gripper:
      frame: tool
      max_opening: 0.09
      fingertip: 0.005
      body_radius: 0.026
    crate:
      frame: base_link
      min: [-0.15, -0.03, 0.35]
      max: [0.15, 0.23, 0.55]
      capacity: 100
    keep_out:
      gutter:
        min: [-1000.0, 0.48, 0.0]
        max: [1000.0, 0.72, 0.7]
    spray:
      place_tolerance: 0.008
      overshoot: 0.17
      canopy_height: 1.0
