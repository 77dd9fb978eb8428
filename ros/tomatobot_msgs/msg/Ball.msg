geometry_msgs/Point centre
float64 radius
