# For autoware.launch.py. gnss_poser's own parameters need no change.
/**/vehicle:
  ros__parameters:
    vehicle: car1
    keys: /etc/lvs/keys

/**/gnss_gate:
  ros__parameters:
    vehicle: car1
    keys: /etc/lvs/keys
    # A car that localises by lidar can do without GNSS, so only verified windows reopen the gate.
    max_hold_s: .inf
