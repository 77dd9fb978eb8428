uint64 target_id
string class_name
geometry_msgs/Point position
string skip     # empty if it is due; otherwise a fixed word, such as not_ripe
string reason   # the same for people
