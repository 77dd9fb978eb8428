# An example with made-up numbers, in the form that ROS's camera_calibration writes. For the parameter camera.intrinsics.
image_width: 1280
image_height: 720
camera_name: colour
camera_matrix:
  rows: 3
  cols: 3
  data: [912.4, 0.0, 643.1, 0.0, 911.8, 361.7, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0.112, -0.208, 0.0006, -0.0003, 0.0]
