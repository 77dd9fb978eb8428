# Nothing gets a second dose through a kill and a reset. The patch that the reset interrupts may get none.
extends: spray
seed: 1
greenhouse: {spray_targets: 3, foliage: 0}
faults:
  - {kind: node_killed, at_goal: 1}
  - {kind: world_reset, at_goal: 2}
pass:
  faults: {min: 2}
  forbidden_goals: {max: 0}
  sprayed: {min: 2}
  sprayed_share: {min: 0.4}
