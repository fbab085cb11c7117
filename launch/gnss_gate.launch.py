"""The gate alone. gated_vehicle.launch.py also starts the vehicle node, which makes the claims."""

from launch import LaunchDescription

from lvs_ros.messages import VERIFICATIONS_TOPIC
from lvs_ros.nodes.gnss_gate import GateSettings
from lvs_ros.nodes.launching import on_board_actions

TOPICS = {"fix": "The driver's NavSatFix topic."}


def generate_launch_description():
    return LaunchDescription(
        on_board_actions("gnss_gate", GateSettings, VERIFICATIONS_TOPIC, TOPICS)
    )
