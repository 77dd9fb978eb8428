# Where an arm can put its tool, as a grid that errs towards yes.

std_msgs/Header header      # the arm's base
geometry_msgs/Point origin  # the grid's lowest corner
float64 cell                # in metres
uint32 side                 # cells along each axis
uint8[] cells               # x varies fastest; bits 0 to 5 are set if the tool's z can lean to +x, -x, +y, -y, +z, -z
