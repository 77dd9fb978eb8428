# A row with at least 15 ripe fruit.
greenhouse: {ripe: 15}
pass:
  picked_share: {min: 0.9}
  unripe_picked: {max: 0}
  collisions: {max: 0}
  error_p95_mm: {max: 8}
