# For nav2_gps.launch.py.
/**/vehicle:
  ros__parameters:
    vehicle: car1
    keys: /etc/lvs/keys

/**/gnss_gate:
  ros__parameters:
    vehicle: car1
    keys: /etc/lvs/keys
    max_hold_s: 30.0  # the robot drives on odometry for up to this long after the last rejection

# Each *_config has one row each for position, angles, velocity, turn rates and acceleration.
/**/local_filter:  # odom to base_link; it never sees GNSS
  ros__parameters:
    two_d_mode: true
    world_frame: odom
    odom0: odom
    odom0_config: [false, false, false,
                   false, false, false,
                   true,  true,  false,
                   false, false, true,
                   false, false, false]
    imu0: imu
    imu0_config: [false, false, false,
                  false, false, true,
                  false, false, false,
                  false, false, false,
                  false, false, false]

/**/global_filter:  # map to odom
  ros__parameters:
    two_d_mode: true
    world_frame: map
    odom0: odom
    odom0_config: [false, false, false,
                   false, false, false,
                   true,  true,  false,
                   false, false, true,
                   false, false, false]
    imu0: imu
    imu0_config: [false, false, false,
                  false, false, true,
                  false, false, false,
                  false, false, false,
                  false, false, false]
    odom1: odometry/gps
    odom1_config: [true,  true,  false,
                   false, false, false,
                   false, false, false,
                   false, false, false,
                   false, false, false]

/**/navsat_transform:
  ros__parameters:
    zero_altitude: true
    use_odometry_yaw: true  # the IMU's yaw must be 0 towards true east
    # The first fix anchors the map, and it comes before any verdict. To survey the anchor instead:
    # wait_for_datum: true
    # datum: [40.7658, -111.8412, 0.0]
