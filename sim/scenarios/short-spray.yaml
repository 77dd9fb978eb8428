extends: spray
seed: 1
greenhouse: {spray_targets: 3}
pass:
  sprayed: {min: 2}
  sprayed_share: {min: 0.5}
