geometry_msgs/Pose centre
geometry_msgs/Vector3 size
