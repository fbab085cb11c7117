from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pyproj import Geod
from recording_samples import SITE, mutations

from lvs_ros.errors import InputError
from lvs_ros.settings import parse_settings
from lvs_ros.site import Place, Rsu, Site, Vehicle, load_site
from lvs_ros.site.frame import distances_m

NORTH = "rsus:\n- {id: north, latitude: 40.77, longitude: -111.84}\n"
BOMB = "a: &a [x]\n" + "".join(
    f"{new}: &{new} [{f'*{old},' * 9}]\n"
    for old, new in zip("abcdefghij", "bcdefghijk", strict=True)
)


def parse(text):
    return parse_settings(Site, text, "site.yaml")


@pytest.mark.parametrize(
    "id", ["no", "007", "1.10", "1e3", "0x1F", "12:30", "2022-07-05", "'null'"]
)
def test_an_id_stays_as_it_was_typed(id):
    site = parse(NORTH.replace("north", id))
    assert site.rsu_ids == (id.strip("'"),)
    assert parse(site.to_yaml()) == site


@given(st.text(min_size=1, max_size=64))
@example("\x85")
def test_any_vehicle_id_survives_the_site_file(id):
    site = Site(rsus=SITE.rsus, vehicles=[{"id": id}])
    assert parse(site.to_yaml().encode()) == site


@pytest.mark.parametrize(
    "macs",
    [
        "[12:34:56:00:0A:01]",
        "['12-34-56-00-0a-01']",
        "[1234.5600.0a01]",
        "[123456000A01, 12:34:56:0:a:1]",
        "12:34:56:00:0a:01",
    ],
)
def test_mac_spellings_are_one_address(macs):
    [vehicle] = parse(f"{NORTH}vehicles:\n- id: car\n  macs: {macs}").vehicles
    assert vehicle.macs == ("12:34:56:00:0a:01",)


def test_a_mac_of_digits_is_not_a_number_in_base_60():
    [vehicle] = parse(NORTH + "vehicles: [{id: car, macs: [12:34:56:12:34:56]}]").vehicles
    assert vehicle.macs == ("12:34:56:12:34:56",)


def test_keys_in_any_case_exponents_empty_headings_and_merges():
    site = parse(
        "Window-S: .1\nFALSE_ALARM_RATE: 1e-4\nvehicles:\nRSUs:\n"
        "- &mast {ID: a, latitude: 40.77, longitude: -111.84, height_m: 4}\n- {<<: *mast, id: b}"
    )
    assert (site.window_ns, site.false_alarm_rate, site.vehicles) == (10**8, 1e-4, ())
    assert [(rsu.id, rsu.height_m) for rsu in site.rsus] == [("a", 4), ("b", 4)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NORTH + "windw_s: 1", "unknown key 'windw_s'; did you mean window_s"),
        (NORTH.replace("latitude", "lat"), "rsus.0: unknown key 'lat'; did you mean latitude"),
        (NORTH + "window_s: 1\nWindow_s: 2", "line 4: window_s is set twice"),
        (NORTH + "window_s: 1 s", "window_s: .*number.*'1 s'"),
        (NORTH + "window_s: .nan", "window_s"),
        (NORTH.replace("40.77", "40,77"), "decimals with a point"),
        (NORTH.replace("id: ", "id:"), "space after the colon"),
        (NORTH.replace("north", "north gate"), "has a space"),
        (NORTH.replace("- ", "\t- "), "line 2.*not tabs"),
        (NORTH.replace("- ", "  "), "rsus: expected a list"),
        (NORTH + NORTH[6:], "'north' 2 times"),
        ("rsus: [{id: a, latitude: -111.84, longitude: 40.77}]", "swapped"),
        (
            "rsus: [{id: a, latitude: 41.1, longitude: -8.5}, {id: b, latitude: 41.1, longitude:"
            " -8.5}, {id: c, latitude: -8.5, longitude: 41.1}]",
            "RSU 'c' is .* km from .*swapped",
        ),
        (NORTH + "origin: {latitude: 40.77, longitude: 111.84}", "origin is .* km .*signs"),
        (NORTH + "vehicles: [{id: a, macs: [02:00:00]}]", "not a MAC address"),
        (
            NORTH + "vehicles: [{id: a, macs: 020000000001}, {id: b, macs: 02-00-00-00-00-01}]",
            "'a' and 'b' both list",
        ),
        (NORTH + "format_version: 2\nlanes: 3", "upgrade lvs_ros"),
        ("rsus: !!python/object/apply:print [run]", "tag .* is not allowed"),
        (BOMB, "expands past the limit"),
        ("rsus: &a [*a]", "contains itself"),
        ("rsus: " + "[" * 5000, "nested too deeply"),
        (NORTH + "#" * 2**20, "larger than the limit"),
        ("", "rsus: Field required"),
        ("north", "expected keys with values"),
        ("# café\n".encode("cp1252"), "Save it as UTF-8"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InputError, match=f"(?s)^site.yaml.*{message}"):
        parse(text)


def test_an_endless_file_is_refused():
    with pytest.raises(InputError, match="larger than the limit"):
        load_site("/dev/zero")


def test_a_fuzzed_site_loads_or_is_refused():
    loaded = 0
    for mutant in mutations(SITE.to_yaml().encode(), 1000):
        with suppress(InputError):
            loaded += parse(mutant).window_ns > 0
    assert 0 < loaded < 1000


def test_rough_distances_are_near_the_ellipsoids_also_across_the_antimeridian():
    exact_m = Geod(ellps="WGS84").inv(179.99, -16.8, -179.99, -16.81)[2]
    assert distances_m([(-16.8, 179.99)], [(-16.81, -179.99)]).item() == pytest.approx(
        exact_m, 0.01
    )


def reference_table():
    lines = ["| Key | Default | Range | Meaning |", "|---|---|---|---|"]
    for prefix, kind in [
        ("", Site),
        ("origin.", Place),
        ("rsus[].", Rsu),
        ("vehicles[].", Vehicle),
    ]:
        for name, field in kind.model_fields.items():
            default = "required" if field.is_required() else field.default
            default = "none" if default in (None, ()) else default
            ends = {key: getattr(rule, key) for rule in field.metadata for key in rule.__slots__}
            limits = " to ".join(f"{end:,g}" for end in ends.values())
            if "max_length" in ends:
                limits += " characters" if field.annotation is str else " entries"
            lines.append(f"| `{prefix}{name}` | {default} | {limits} | {field.description} |")
    return "\n".join(lines)


def test_the_reference_page_is_the_declaration():
    page = (Path(__file__).parents[2] / "docs" / "site.md").read_text(encoding="utf-8")
    assert reference_table() in page, f"Put this table in docs/site.md:\n{reference_table()}"
    assert parse(page.split("```yaml")[1].split("```")[0]).rsus
