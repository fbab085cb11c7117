"""`lvs demo` on this shell's ROS graph, where `ros2 topic` and RViz can see it."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument

from lvs_ros.nodes.launching import lvs_process


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "out", default_value="", description="The folder for the bag, model and logs."
            ),
            DeclareLaunchArgument(
                "scenario", default_value="demo", description="A scenario file or bundled name."
            ),
            lvs_process("demo", "--shared-graph", options=["out", "scenario"], last=True),
        ]
    )
