std_msgs/Header header  # the world frame, and the time of sending
int64 record            # its number in the journal
string arm              # empty for an only arm
string kind             # pick or spray
uint64 target_id
string class_name
geometry_msgs/Point position
float64 radius
geometry_msgs/Pose tool # the grasp, or the nozzle
