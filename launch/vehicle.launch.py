"""One vehicle."""

from launch import LaunchDescription

from lvs_ros.messages import CLAIMS_TOPIC
from lvs_ros.nodes.launching import on_board_actions
from lvs_ros.nodes.vehicle import VehicleSettings

TOPICS = {"fix": "The driver's NavSatFix topic.", "fix_velocity": "The driver's velocity topic."}


def generate_launch_description():
    return LaunchDescription(on_board_actions("vehicle", VehicleSettings, CLAIMS_TOPIC, TOPICS))
