"""Assembles `lvs` from one module per command.

Each module has a function `command`, and imports the core inside it, so that `lvs --help` and a
refused argument answer at once.
"""

import importlib
import sys

import typer

from lvs_ros.errors import InputError, how_to_install

COMMANDS = {
    "demo": "demo",
    "convert": "convert",
    "keys": "keys",
    "inspect": "inspect",
    "import": "import_",
    "survey": "survey",
    "doctor": "doctor",
    "simulate": "simulate",
    "train": "train",
    "verify": "verify",
    "inject": "inject",
    "evaluate": "evaluate",
    "reproduce": "reproduce",
    "play": "play",
    "record": "record",
    "monitor": "monitor",
}

app = typer.Typer(
    help="Verify vehicles' GPS claims from Wi-Fi signal strength; detect spoofing and jamming.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for name, module in COMMANDS.items():
    command = importlib.import_module(f"lvs_ros.cli.{module}").command
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name)
    else:
        app.command(name)(command)


def main() -> None:
    try:
        app(prog_name="lvs")
    except (InputError, OSError) as error:
        from lvs_ros.cli.terminal import printable

        sys.exit(f"lvs: {printable(str(error))}")
    except ModuleNotFoundError as error:
        sys.exit(f"lvs: {how_to_install(error)}")
