import pytest
from hypothesis import given
from hypothesis import strategies as st
from verdict_samples import SITE, window

from lvs_ros.cli.live_view import LiveView
from lvs_ros.cli.screen import draw
from lvs_ros.monitor.board import Board


def screen(verdicts, width=80, height=24, **more):
    board = Board()
    board.add(window(10**18, verdicts, **more), SITE.rsu_ids, SITE.window_s)
    board.warn("center", "clock of\nsouth is off")
    return draw(board, "site", width, height)


@pytest.mark.parametrize(("width", "height"), [(120, 50), (80, 24), (40, 6)])
def test_the_one_liar_among_a_thousand_vehicles_is_on_screen(width, height):
    fleet = {f"car{n:04}": "verified" for n in range(1000)} | {"car0777": "rejected"}
    lines = [line.plain for line in screen(fleet, width, height, jammed=["south"])]
    assert len(lines) == height
    assert "jammed: south" in lines[1]
    shown = [line.split()[:2] for line in lines if line.startswith("car")]
    assert shown[0] == ["car0777", "rejected"]
    assert f"and {1000 - len(shown)} more" in lines


@given(st.lists(st.text(min_size=1), max_size=30), st.integers(1, 150), st.integers(1, 50))
def test_any_ids_fit_any_terminal(ids, width, height):
    lines = screen(dict.fromkeys(ids, "rejected"), width, height)
    assert len(lines) <= height
    assert all(line.cell_len <= width and line.plain.isprintable() for line in lines)


@pytest.mark.parametrize(
    ("vehicle", "shown"),
    [("[red]x[/blue]", "[red]x[/blue]"), (":car:", ":car:"), ("\x1b[2J\na", r"\x1b[2J\na")],
)
def test_ids_stay_text_on_screen_and_in_plain_lines(vehicle, shown, capsys):
    assert any(line.plain.startswith(shown) for line in screen({vehicle: "verified"}))
    with LiveView("site") as view:
        view.add(window(10**18, {vehicle: "verified"}), SITE.rsu_ids, SITE.window_s)
        view.refresh()
    last = capsys.readouterr().out.splitlines()[-1]
    assert last == f"01:46:40.0 {shown}: verified, attack none (radio_match)"
