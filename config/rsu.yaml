# ros2 launch lvs_ros rsu.launch.py params_file:=rsu.yaml
/**/rsu:
  ros__parameters:
    rsu: north
    site: /etc/lvs/site.yaml
    keys: /etc/lvs/keys
    source: monitor  # or access_point, for a card without monitor mode
    interface: wlan1
