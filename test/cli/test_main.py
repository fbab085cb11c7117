from typer.testing import CliRunner

from lvs_ros.cli import record
from lvs_ros.cli.main import app
from lvs_ros.version import version


def test_help_gives_each_commands_whole_sentence():
    text = " ".join(CliRunner().invoke(app, ["--help"]).output.split())
    assert record.command.__doc__.splitlines()[0] in text
    assert "..." not in text.partition("Commands:")[2]


def test_the_version_is_shown_without_a_command():
    done = CliRunner().invoke(app, ["--version"])
    assert (done.exit_code, done.output) == (0, f"lvs_ros {version()}\n")
