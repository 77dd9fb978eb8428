# What an arm must not touch on its way to a target.

Ball[] fruit        # the target's neighbours
float32[] surfaces  # x, y and z of points on whatever else the cameras saw, about a centimetre apart
Box[] keep_out
