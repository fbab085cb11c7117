# Honest traffic at a four-RSU crossing, sampled at 10 Hz: 391 trips of 30 s.
seed: 0
duration_s: 1200
site:
  window_s: 0.1
  min_spoof_distance_m: 50
  rsus:
    - {id: northeast, east_m: 45, north_m: 40, height_m: 4}
    - {id: northwest, east_m: -40, north_m: 45, height_m: 4}
    - {id: southwest, east_m: -45, north_m: -40, height_m: 4}
    - {id: southeast, east_m: 40, north_m: -45, height_m: 4}
traffic:
  roads:
    - [[-100, 0], [0, 0], [100, 0]]
    - [[0, -100], [0, 0], [0, 100]]
  vehicles: 10
  trip_s: 30
radio:
  path_loss_exponent: 2.5
  shadowing_db: 6
  repeatable_share: 0.75
  decorrelation_m: 20
  fading: gaussian
  fading_db: 3
  vehicle_bias_db: 2
  background_loss: 0.03
gps: {error_m: 1.5, correlation_s: 30, white_m: 0.3, white_mps: 0.2}
