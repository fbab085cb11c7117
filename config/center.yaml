# ros2 launch lvs_ros center.launch.py params_file:=center.yaml
/**/processing_center:
  ros__parameters:
    site: /etc/lvs/site.yaml
    model: /etc/lvs/site.model
    keys: /etc/lvs/keys
