"""Launch actions made from the nodes' settings, so that launch files declare nothing twice."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from launch.action import Action
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.launch_context import LaunchContext
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage, FindPackageShare

from lvs_ros.nodes.parameters import parameter_fields
from lvs_ros.settings import Settings


def node_actions(
    executable: str, kind: type[Settings], fixed: Mapping[str, object] | None = None, **options: Any
) -> list[Action]:
    """One described argument per parameter, `namespace` and `params_file`; then the node.

    An argument that is left empty takes its value from `params_file`, or else its default.
    `fixed` parameters get no argument, and `options` are those of `launch_ros.actions.Node`.
    """
    described = {
        name: f"{field.description} {_default(field)}".strip()
        for name, field in parameter_fields(kind)
    } | {"use_sim_time": "Follow /clock. Default: false."}
    names = [name for name in described if name not in (fixed or {})]

    def start(context: LaunchContext) -> list[Action]:
        given = context.launch_configurations
        values = {name: _parameter(name, given[name]) for name in names if given[name]}
        values |= fixed or {}
        parameters = [source for source in (given["params_file"], values) if source]
        defaults = {"namespace": given["namespace"] or None, "output": "screen"}
        return [
            Node(
                package="lvs_ros",
                executable=executable,
                parameters=parameters,
                **defaults | options,
            )
        ]

    return [
        DeclareLaunchArgument("namespace", default_value="", description="The ROS namespace."),
        DeclareLaunchArgument("params_file", default_value="", description="A ROS parameter file."),
        *(DeclareLaunchArgument(n, default_value="", description=described[n]) for n in names),
        OpaqueFunction(function=start),
    ]


def on_board_actions(
    executable: str, kind: type[Settings], site_topic: str, inputs: Mapping[str, str]
) -> list[Action]:
    """`node_actions` for a node in a vehicle's namespace that shares one topic with its site.

    Adds `site_namespace`, and `<topic>_topic` for each of the described `inputs`.
    """
    shared = PathJoinSubstitution(["/", LaunchConfiguration("site_namespace"), site_topic])
    own = [(topic, LaunchConfiguration(f"{topic}_topic")) for topic in inputs]
    return [
        DeclareLaunchArgument(
            "site_namespace", default_value="/", description="The center's namespace."
        ),
        *(
            DeclareLaunchArgument(f"{topic}_topic", default_value=topic, description=text)
            for topic, text in inputs.items()
        ),
        *node_actions(executable, kind, remappings=[(site_topic, shared), *own]),
    ]


def included(file: str, package: str = "lvs_ros", **arguments: Any) -> Action:
    """Another launch file. It sees our arguments, and its own defaults stay inside it."""
    path = PathJoinSubstitution([FindPackageShare(package), "launch", file])
    source = PythonLaunchDescriptionSource(path)
    return GroupAction([IncludeLaunchDescription(source, launch_arguments=arguments.items())])


def lvs_process(*arguments: str, options: Sequence[str] = (), last: bool = False) -> Action:
    """Runs `lvs`, with each launch argument of `options` that is not empty as `--name=value`.

    An argument such as "{recording}" is replaced by that launch argument. The end of a `last`
    process ends the launch.
    """

    def start(context: LaunchContext) -> list[Action]:
        given = context.launch_configurations
        command = [
            ExecutableInPackage("lvs", "lvs_ros"),
            *(LaunchConfiguration(a[1:-1]) if a.startswith("{") else a for a in arguments),
            *(f"--{name}={given[name]}" for name in options if given[name]),
        ]
        on_exit = Shutdown() if last else None
        return [ExecuteProcess(cmd=command, name=arguments[0], output="screen", on_exit=on_exit)]

    return OpaqueFunction(function=start)


def _default(field: Any) -> str:
    if field.is_required():
        return "Required."
    return "" if field.default in (None, "", ()) else f"Default: {field.default}."


def _parameter(name: str, text: str) -> object:
    if name == "use_sim_time" or text.startswith("["):
        return yaml.safe_load(text)
    # As text, an id such as 007 stays what it is. The node's settings convert the rest.
    return ParameterValue(text, value_type=str)
