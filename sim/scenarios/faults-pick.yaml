# Whatever goes wrong, the row is picked and nothing is touched.
extends: pick
seed: 1
greenhouse: {ripe: 3, foliage: 0}
faults:
  - {kind: camera_stops, at_goal: 1}
  - {kind: arm_stalls, at_goal: 2}
  - {kind: node_killed, at_goal: 3}
pass:
  faults: {min: 3}
  forbidden_goals: {max: 0}
