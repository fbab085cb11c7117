# A scenario to copy: three RSUs around a block, 1 Hz, with a liar, a jammer and a fault.
# Every key is described in docs/simulation.md.
seed: 7
duration_s: 600
site:
  origin: {latitude: 48.0, longitude: 11.0}
  window_s: 1.0
  min_spoof_distance_m: 50
  rsus:
    - {id: gate, east_m: -10, north_m: -10, height_m: 3}
    - {id: roof, east_m: 130, north_m: 20, height_m: 9}
    - {id: shed, east_m: 50, north_m: 95, height_m: 3}
traffic:
  roads:
    - [[0, 0], [60, 0], [120, 0], [120, 80], [60, 80], [0, 80], [0, 0]]
    - [[60, 0], [60, 80]]
  vehicles: 3
  min_speed_mps: 3
  max_speed_mps: 8
radio:
  shadowing_db: 4
  fading: rician
  noise_readings: fixed
attacks:
  - {kind: on_road, vehicles: [car1], start_s: 100, end_s: 200}
  - {kind: jammer, east_m: 140, north_m: 30, power_dbm: 20, start_s: 300, end_s: 340}
  - {kind: dead_rsu, rsu: shed, start_s: 500}
