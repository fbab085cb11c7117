"""Plays a recording into a processing center, and ends with it."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, Shutdown

from lvs_ros.nodes.launching import lvs_process, node_actions
from lvs_ros.nodes.processing_center import CenterSettings


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("recording", description="A bag or a folder of tables."),
            DeclareLaunchArgument(
                "rate", default_value="1", description="Times real time; 0 is as fast as possible."
            ),
            *node_actions(
                "processing_center", CenterSettings, {"use_sim_time": True}, on_exit=Shutdown()
            ),
            lvs_process(
                "play",
                "{recording}",
                "--wait=600",
                options=["rate", "site", "namespace"],
                last=True,
            ),
        ]
    )
