# A row with at least 10 flowers and blighted leaflets, which all get a tracer dye.
greenhouse: {ripe: 0, spray_targets: 10}
node:
  models: [organs, diseases]
  thresholds.flower: 0.15
  spray.min_score: 0.2
  jobs: [spray]
  treatments:
    flower: &dye {product: dye, dose_ml: 1, stand_off: 0.18, cooldown_hours: 48, zone_cap: 100, cap_days: 7, pre_harvest_days: 0}
    late_blight: *dye
arm: {nozzle.product: dye}
pass:
  sprayed_share: {min: 0.9}
  double_doses: {max: 0}
  fruit_hit: {max: 0}
  collisions: {max: 0}
  volume_vs_blanket: {max: 0.2}
