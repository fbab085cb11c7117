"""Assembles `lvs` from one module per command.

Each module has a function `command`, and imports the core inside it, so that `lvs --help` and a
refused argument answer at once.
"""

import importlib
import io
import sys
from typing import Annotated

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
        app.add_typer(command, name=name, short_help=command.info.help)
    else:  # Without `short_help`, the list of commands cuts each sentence at the margin.
        app.command(name, short_help=command.__doc__.partition("\n")[0])(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from lvs_ros.version import version

        print(f"lvs_ros {version()}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the release.", callback=_show_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # An id may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="lvs")
    except (InputError, OSError) as error:
        from lvs_ros.cli.terminal import printable

        sys.exit(f"lvs: {printable(str(error))}")
    except ModuleNotFoundError as error:
        sys.exit(f"lvs: {how_to_install(error)}")
