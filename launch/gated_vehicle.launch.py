"""A vehicle node and its gate. Both read the driver's fix, so claims flow while it is closed."""

from launch import LaunchDescription

from lvs_ros.nodes.launching import included


def generate_launch_description():
    return LaunchDescription([included("vehicle.launch.py"), included("gnss_gate.launch.py")])
