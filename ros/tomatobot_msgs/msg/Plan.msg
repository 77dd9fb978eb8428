# What the node does next, and why it skips the rest. The trolley may drive on only in the state DONE.

uint8 HALTED=0       # disabled, blind, or an arm cannot work; `message` says which
uint8 MOVING=1       # the trolley is
uint8 LOOKING=2      # too few frames since something changed
uint8 WORKING=3      # a goal is in flight or due
uint8 DONE=4         # nothing is left in reach

std_msgs/Header header  # the world frame, and the stamp of the newest frame that went into this
uint8 state
string message
Decision[] targets      # those near a camera; the ones that are due come first, in order
