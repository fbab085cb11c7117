"""The reports, read back in a real browser."""

import shutil
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from lvs_ros import api
from lvs_ros.cli.main import app
from lvs_ros.engine.traffic import Traffic
from lvs_ros.evaluation.experiment import evaluate
from lvs_ros.evaluation.metrics import Estimate
from lvs_ros.evaluation.plan import Plan
from lvs_ros.evaluation.report import digest as digests
from lvs_ros.evaluation.report.digest import Digest
from lvs_ros.evaluation.report.of_evaluation import write_evaluation
from lvs_ros.evaluation.report.of_run import write_run_report
from lvs_ros.evaluation.report.story import beside_limit
from lvs_ros.evaluation.report.words import duration, percent
from lvs_ros.simulation import load_scenario, simulate

SCRIPT = "</svg><script>document.title='run'</script>"
NAMES = {"car1": SCRIPT, "car2": r"$x\frac$", "car3": "=1+1\x1b[2J", "car4": "{{ 7*7 }}車"}
DEMO = load_scenario("demo")
RSUS = [
    rsu.model_copy(update={"id": name})
    for rsu, name in zip(DEMO.site.rsus, ("<b>", "$y$", "_&", "d"), strict=True)
]
SCENARIO = DEMO.changed(site={"window_s": 0.5, "rsus": RSUS})


@pytest.fixture(scope="module")
def model():
    return api.train(simulate(SCENARIO.honest().changed(duration_s=320)))


@pytest.fixture(scope="module")
def recording():
    recording = simulate(SCENARIO)
    for rows in (recording.claims, recording.rss, recording.truth):
        rows["vehicle"] = [NAMES.get(vehicle, vehicle) for vehicle in rows["vehicle"]]
    return recording


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path_factory.mktemp('browser')}",
    ):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def digest_of(recording, model, stream=None):
    engine = api.Engine(recording.site, model)
    digest = Digest(engine.site)
    for verdicts in engine.run(digest.watch(stream or recording.stream())):
        digest.add(verdicts)
    return digest


def read(browser, path):
    """The page's text, once it has proved self-contained, drawn and no wider than a phone."""
    from selenium.webdriver.support.wait import WebDriverWait

    browser.get(path.as_uri())
    assert browser.get_log("browser") == []
    ask = browser.execute_script
    assert ask("return performance.getEntriesByType('resource').map(r => r.name)") == []
    assert ask("return document.querySelectorAll('script, td b').length") == 0
    assert ask(
        "return [...document.querySelectorAll('nav a')].every(a => document.querySelector(a.hash))"
    )
    for width in (1200, 500):
        browser.set_window_size(width, 900)
        resized = f"return Math.abs(innerWidth - {width}) < 100"
        WebDriverWait(browser, 120, 0.05).until(lambda _, script=resized: ask(script))
        assert ask("return document.documentElement.scrollWidth <= innerWidth")
        sizes = ask("return [...document.querySelectorAll('figure > svg')].map(s => s.clientWidth)")
        assert min(sizes) > 0.7 * width
    assert path.stat().st_size < 1_000_000
    return ask("return document.body.textContent")


def test_the_report_of_a_run_tells_what_happened_and_keeps_ids_as_text(
    browser, recording, model, tmp_path
):
    model.save(tmp_path / "model")
    api.write_recording(recording, tmp_path / "<i>")
    files = {"--model": "model", "--out": "verdicts.csv", "--report": "run.html"}
    options = [f"{option}={tmp_path / name}" for option, name in files.items()]
    CliRunner().invoke(app, ["verify", str(tmp_path / "<i>"), *options], catch_exceptions=False)
    text = read(browser, tmp_path / "run.html")
    assert browser.title == "Verification of <i>"
    story = browser.find_element("id", "story").text
    assert NAMES["car2"] in story and "Jamming was found at <b>" in story
    drawn = browser.execute_script(
        "return [...document.querySelectorAll('svg text')].map(t => t.textContent)"
    )
    assert {SCRIPT, NAMES["car2"], NAMES["car4"], r"=1+1\x1b[2J", "$y$", "<b>"} <= set(drawn)
    assert "\x1b" not in text


def test_the_report_of_an_evaluation_shows_the_figures_in_its_files(
    browser, recording, model, tmp_path
):
    found = evaluate({SCRIPT: recording}, Plan(), model, workers=1)
    write_evaluation(found, tmp_path)
    text = read(browser, tmp_path / "report.html")
    table = pd.read_csv(tmp_path / "metrics.csv").query("metric == 'best_total_error'")
    shown = browser.find_element("css selector", "#section-1 table").text
    assert all(f"{value:.3f}" in shown for value in table["value"])
    assert all(heading in text for heading in ("Confusion", "Map", "Timelines", "Path loss"))
    assert not pd.read_csv(tmp_path / "episodes.csv")["vehicle"].str.startswith("=").any()


@pytest.mark.parametrize("table", ["claims", "rss"])
def test_a_run_without_claims_or_without_readings_still_has_a_report(
    table, recording, model, tmp_path
):
    partial = replace(recording, **{table: getattr(recording, table)[:0]})
    write_run_report(tmp_path / "run.html", "run", digest_of(partial, model), model)
    expected = "No vehicle claimed" if table == "claims" else "evidence allowed no verdict"
    assert expected in (tmp_path / "run.html").read_text()


def test_a_digest_counts_exactly_however_the_run_is_sliced_and_keeps_few_rows(
    recording, model, monkeypatch
):
    monkeypatch.setattr(digests, "POINTS_PER_VEHICLE", 10)
    cuts = recording.claims["time_ns"][0] + np.arange(0, 49, 7) * 10**9
    slices = [
        Traffic(
            *(
                r[(r["time_ns"] >= a) & (r["time_ns"] < b)]
                for r in (recording.claims, recording.rss)
            ),
            int(b),
        )
        for a, b in pairwise(cuts)
    ]
    whole, sliced = digest_of(recording, model), digest_of(recording, model, slices)
    verdicts = pd.DataFrame(api.verify(recording, model).columns).dropna(subset="claimed_latitude")
    rejected = (verdicts["verdict"] == "rejected").groupby(verdicts["vehicle"]).sum()
    for digest in (whole, sliced):
        assert digest.vehicles["rejected"].to_dict() == rejected.to_dict()
        assert digest.rows["vehicle"].value_counts().max() <= 10
        kept = digest.rows[digest.rows["verdict"] == "rejected"]
        assert NAMES["car2"] in set(kept["vehicle"])
    assert sorted(whole.events.to_numpy().tolist()) == sorted(sliced.events.to_numpy().tolist())


@pytest.mark.parametrize(
    ("alarms", "words"),
    [((0, 0, 0.05), "too few"), ((0, 0, 0.0005), "within"), ((0.01, 0.005, 0.02), "well above")],
)
def test_a_limit_is_said_to_hold_only_where_the_interval_shows_it(alarms, words):
    assert words in beside_limit(Estimate(*alarms, 70), 0.001)


def test_rounding_never_hides_a_rare_event():
    shares = (0, 1e-6, 0.0004, 0.031, 0.5, 0.9996, 1)
    assert list(map(percent, shares)) == ["0%", "<0.01%", "0.04%", "3.1%", "50%", ">99.9%", "100%"]
    assert list(map(duration, (0.1, 8, 300, np.inf))) == ["0.1 s", "8 s", "5 min", "never"]
