# ros2 launch lvs_ros vehicle.launch.py params_file:=vehicle.yaml
/**/vehicle:
  ros__parameters:
    vehicle: car1
    site: /etc/lvs/site.yaml
    keys: /etc/lvs/keys
    source: gpsd  # or navsatfix, for a ROS driver
    antenna_offset_m: [0.0, 0.0, 0.0]  # forward, left, up: from the GNSS to the Wi-Fi antenna
    # beacon_interface: wlan1  # nothing is transmitted until you name an interface or address
