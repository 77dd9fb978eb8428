extends: pick
seed: 1
greenhouse: {ripe: 3}
pass:
  picked: {min: 3}
  picked_share: {min: 0.6}
