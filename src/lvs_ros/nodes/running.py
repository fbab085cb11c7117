"""Starting, spinning and stopping nodes, on one thread."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from lvs_ros.errors import InputError, how_to_install

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_STOP_CHECK_S = 0.2
_signals: list[int] = []
"""The stop signals received so far. Python discards a `KeyboardInterrupt` that it happens to
raise in a destructor or a fork handler, so `spin` looks here."""


def steady_timer(node: Node, period_s: float, callback: Callable[[], Any]) -> Timer:
    """A timer that neither `/clock` nor a step of the system clock can stall or flood."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


@contextmanager
def ros_session(arguments: list[str] | None = None) -> Iterator[None]:
    """Initialise rclpy. Inside, SIGTERM and a closed terminal raise `KeyboardInterrupt` too.

    rclpy's own handlers would end the context in mid-callback, before a node could say goodbye.
    """

    def interrupt(number: int, frame: object) -> None:
        _signals.append(number)
        raise KeyboardInterrupt

    _signals.clear()
    with _handling_signals(interrupt):
        try:
            rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:  # such as a parameter file that is not valid YAML
            raise InputError(str(error)) from error
        try:
            yield
        finally:
            # Kilted calls `destroy_node` here, even of a node whose constructor has failed.
            with suppress(AttributeError):
                rclpy.try_shutdown()


def spin(*nodes: Node, until: Callable[[], bool] = lambda: False) -> bool:
    """Run callbacks until `until()` holds (True) or a stop signal comes (False).

    A signal never cuts a callback short.
    """
    executor = SingleThreadedExecutor(context=nodes[0].context)
    waker = steady_timer(nodes[0], _STOP_CHECK_S, lambda: None)
    try:
        for node in nodes:
            executor.add_node(node)
        with _handling_signals(lambda number, frame: _signals.append(number)):
            while not _signals and not until():
                executor.spin_once()
    finally:
        executor.shutdown()
        nodes[0].destroy_timer(waker)
    return not _signals


def run_node(make: Callable[[], Node]) -> None:
    """A node's whole `main`. Override `destroy_node` to close sources; it is always called."""
    try:
        with ros_session():
            node = make()
            try:
                spin(node)
            finally:
                # `ros2 launch` repeats the terminal's Ctrl-C, which must not abort the clean-up.
                with _handling_signals(lambda number, frame: None):
                    node.destroy_node()
    except KeyboardInterrupt:
        pass
    except (InputError, OSError) as error:
        get_logger("lvs_ros").fatal(str(error))
        raise SystemExit(1) from error
    except ModuleNotFoundError as error:
        get_logger("lvs_ros").fatal(how_to_install(error))
        raise SystemExit(1) from error


@contextmanager
def _handling_signals(handler: Callable[..., object]) -> Iterator[None]:
    # A hang-up that `nohup` has set aside stays so.
    wanted = [
        n for n in _STOP_SIGNALS if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, handler) for number in wanted}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
