"""Example: a gate before robot_localization and Nav2. Checked against their source, and not run.

The robot supplies `odom`, `imu`, its GNSS fix, and transforms from base_link to its sensors.
"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from lvs_ros.nodes.launching import included
from lvs_ros.resources import share_folder


def localization(executable, name, remappings):
    return Node(
        package="robot_localization",
        executable=executable,
        name=name,
        parameters=[LaunchConfiguration("params_file")],
        remappings=remappings.items(),
        output="screen",
    )


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "fix_topic", default_value="gps/fix", description="The driver's NavSatFix topic."
            ),
            DeclareLaunchArgument(
                "params_file",
                default_value=str(share_folder() / "config" / "nav2_gps.yaml"),
                description="Parameters of the vehicle node, the gate and robot_localization.",
            ),
            DeclareLaunchArgument(
                "nav2_params_file", description="The robot's Nav2 parameters, with no static map."
            ),
            included("gated_vehicle.launch.py"),
            localization("ekf_node", "local_filter", {"odometry/filtered": "odometry/local"}),
            localization("ekf_node", "global_filter", {"odometry/filtered": "odometry/global"}),
            localization(
                "navsat_transform_node",
                "navsat_transform",
                {"gps/fix": "fix_verified", "odometry/filtered": "odometry/global"},
            ),
            included(
                "navigation_launch.py",
                package="nav2_bringup",
                params_file=LaunchConfiguration("nav2_params_file"),
            ),
        ]
    )
