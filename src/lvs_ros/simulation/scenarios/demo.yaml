# The site of `crossing` for 40 s: four cars, of which one lies for a while; then a jammer.
seed: 1
duration_s: 40
site:
  window_s: 0.1
  min_spoof_distance_m: 50
  rsus:
    - {id: northeast, east_m: 45, north_m: 40, height_m: 4}
    - {id: northwest, east_m: -40, north_m: 45, height_m: 4}
    - {id: southwest, east_m: -45, north_m: -40, height_m: 4}
    - {id: southeast, east_m: 40, north_m: -45, height_m: 4}
traffic:
  vehicles: 4
attacks:
  - {kind: constant_offset, vehicles: [car2], distance_m: 60, start_s: 8, end_s: 18}
  - {kind: jammer, east_m: 60, north_m: 55, power_dbm: 20, start_s: 29, end_s: 36}
