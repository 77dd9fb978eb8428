# What realsense.launch.xml adds to the node's parameters.
/**:
  ros__parameters:
    camera:
      source: realsense
