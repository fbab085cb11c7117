"""The processing center of one site."""

from launch import LaunchDescription

from lvs_ros.nodes.launching import node_actions
from lvs_ros.nodes.processing_center import CenterSettings


def generate_launch_description():
    return LaunchDescription(node_actions("processing_center", CenterSettings))
