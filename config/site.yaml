# An example site. `lvs survey` measures the RSUs' positions and writes them into your own.
window_s: 1.0
min_spoof_distance_m: 50
false_alarm_rate: 0.001
rsus:
  - {id: north, latitude: 40.7667, longitude: -111.8412, height_m: 2.5}
  - {id: east, latitude: 40.7654, longitude: -111.8402, height_m: 2.5}
  - {id: west, latitude: 40.7654, longitude: -111.8422, height_m: 2.5}
vehicles:  # RSUs report these addresses and no others
  - {id: car1, macs: ["02:00:00:00:00:01"]}
  - {id: car2, macs: ["02:00:00:00:00:02"]}
