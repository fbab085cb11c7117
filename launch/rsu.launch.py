"""One RSU."""

from launch import LaunchDescription

from lvs_ros.nodes.launching import node_actions
from lvs_ros.nodes.rsu import RsuSettings


def generate_launch_description():
    return LaunchDescription(node_actions("rsu", RsuSettings))
