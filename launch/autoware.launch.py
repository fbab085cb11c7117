"""Example: a gate before Autoware's gnss_poser. Checked against Autoware's source, and not run.

Start it beside Autoware. In the sensor kit's gnss.launch.xml, give gnss_poser the gated topic:

    <arg name="input_topic_fix" value="fix_verified"/>
"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument

from lvs_ros.nodes.launching import included
from lvs_ros.resources import share_folder


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "namespace", default_value="/sensing/gnss", description="gnss_poser's namespace."
            ),
            DeclareLaunchArgument(
                "fix_topic",
                default_value="ublox/nav_sat_fix",
                description="The driver's NavSatFix topic, such as septentrio/nav_sat_fix.",
            ),
            DeclareLaunchArgument(
                "params_file",
                default_value=str(share_folder() / "config" / "autoware.yaml"),
                description="Parameters of the vehicle node and the gate.",
            ),
            included("gated_vehicle.launch.py"),
        ]
    )
