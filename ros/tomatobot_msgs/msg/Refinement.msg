# A closer look at the fruit of the Pick goal in flight. Move its poses by the change in position.

std_msgs/Header header
uint64 target_id
geometry_msgs/Point position
