"""The `processing_center` node: claims and reports in, verdicts out."""

import gc
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field
from rclpy.node import Node

from lvs_ros import messages
from lvs_ros.engine.engine import Engine
from lvs_ros.engine.model import Model
from lvs_ros.engine.quota import Quota
from lvs_ros.engine.traffic import Traffic
from lvs_ros.engine.verdicts import Verdicts
from lvs_ros.errors import InputError
from lvs_ros.msg import Attacks, SiteDescription, Verifications
from lvs_ros.nodes import topics
from lvs_ros.nodes.center_health import CenterHealth
from lvs_ros.nodes.center_inputs import POLL_NS, Arrivals, LiveInputs, ReplayInputs
from lvs_ros.nodes.center_time import EngineTime
from lvs_ros.nodes.diagnostics import ERROR, OK, WARN, Diagnostics, Status
from lvs_ros.nodes.markers import SiteMarkers
from lvs_ros.nodes.parameters import declare_settings
from lvs_ros.nodes.running import run_node, steady_timer
from lvs_ros.security import Checker, Signer, load_keys, node_keys
from lvs_ros.settings import Settings
from lvs_ros.site import load_site

NO_MODEL = (
    "No model, so every verdict is unknown. Drive honest laps under `lvs record --out laps`, run "
    "`lvs train laps --out site.model`, and restart with model:=site.model."
)
MAX_START_WAIT_S = 3.0


class CenterSettings(Settings):
    site: Path | None = Field(None, description="The site file; else the model's own site.")
    model: Path | None = Field(
        None, description="A model from `lvs train`. Without one every verdict is `unknown`."
    )
    keys: str = Field("", description="The center's key file, or the folder that holds it.")
    accept_unsigned: bool = Field(
        False, description="Run without keys, and so believe anyone on the network."
    )
    seed: int = Field(0, ge=0, description="Seeds the particle filters, as in `lvs verify`.")


class ProcessingCenter(Node):
    def __init__(self, **options: Any) -> None:
        started_ns = time.time_ns()
        super().__init__("processing_center", **options)
        self._settings = settings = declare_settings(self, CenterSettings)
        self._replay = bool(self.get_parameter("use_sim_time").value)
        if self._replay:  # the site's register will do, and nothing is signed
            self._keys = load_keys(settings.keys) if settings.keys else None
        else:
            self._keys = node_keys(settings.keys, "center", None, settings.accept_unsigned)
        self._signer = Signer(None if self._replay else self._keys)
        self._model = Model.load(settings.model.expanduser()) if settings.model else None
        if settings.site:
            site = load_site(settings.site.expanduser())
        elif self._model:
            site = self._model.site
        else:
            raise InputError("Set the parameter site to a site file, or model to a model.")

        # Compile before subscribing, so that no window waits for it.
        self._engine = Engine(site, self._model, settings.seed)
        self._engine.warm_up()
        self._site = site = self._engine.site
        self._checker = Checker(self._keys, None if self._replay else started_ns)
        if self._keys and not self._replay:
            self._sit_out(started_ns)
        self._drops: Counter[str] = Counter()
        self._resets = 0
        self._time = EngineTime(site)
        self._claim_quota = Quota("vehicle", site.window_ns)
        self._rss_quota = Quota("rsu", site.window_ns)
        self._health = CenterHealth(site, self._replay)

        # A replay closes many windows at once.
        qos = topics.reliable(topics.MAX_DEPTH if self._replay else 100)
        self._verifications = self.create_publisher(Verifications, topics.VERIFICATIONS, qos)
        self._attacks = self.create_publisher(Attacks, topics.ATTACKS, qos)
        self._markers = SiteMarkers(self, site)
        self._describe_site()
        self._inputs = (
            ReplayInputs(self, self._drops, self._poll)
            if self._replay
            else LiveInputs(self, self._drops)
        )
        self._timer = steady_timer(self, POLL_NS / 1e9, self._poll)
        Diagnostics(self, self._statuses)
        self.get_logger().info(
            f"Ready: {len(site.rsus)} RSUs, windows of {site.window_s:g} s, "
            f"{'/clock' if self._replay else 'system time'}."
        )

    def _sit_out(self, started_ns: int) -> None:
        """Let the deadline of the window of the start pass, unless that is far off.

        Stamps from before the start are refused, which no bag shows. From that deadline on they
        are late as well, so `lvs verify` and a replay drop them too.
        """
        site = self._site
        deadline_ns = (started_ns // site.window_ns + 1) * site.window_ns + site.grace_ns
        if 0 < (wait_s := (deadline_ns - time.time_ns()) / 1e9) <= MAX_START_WAIT_S:
            threading.Event().wait(wait_s)  # time.sleep fails under libfaketime

    def _describe_site(self) -> None:
        description = messages.build(
            SiteDescription, center="", time_ns=time.time_ns(), yaml=self._site.to_yaml()
        )
        publisher = self.create_publisher(SiteDescription, topics.SITE, topics.latched())
        publisher.publish(self._signer.sign(description))

    def _poll(self) -> None:
        for arrivals in self._inputs.take():
            if arrivals.clock_step_ns:
                self._follow_clock(arrivals.clock_step_ns)
            verdicts = self._engine.step(self._time.inward(self._traffic(arrivals)))
            # The windows that a live step cuts short belong to the clock as it was.
            if verdicts is not None and (self._replay or not arrivals.clock_step_ns):
                self._publish(self._time.outward(verdicts))
            if not self._replay:
                self._wake_at_deadline(arrivals.now_ns)

    def _wake_at_deadline(self, polled_ns: int) -> None:
        """Poll next at the first deadline after `polled_ns`, unless that is far off."""
        site = self._site
        deadline_ns = polled_ns + site.window_ns - (polled_ns - site.grace_ns) % site.window_ns
        wait_ns = min(deadline_ns, polled_ns + POLL_NS) - time.time_ns()
        self._timer.timer_period_ns = min(max(wait_ns, 100_000), POLL_NS)
        self._timer.reset()

    def _traffic(self, arrivals: Arrivals) -> Traffic:
        """The authentic messages as rows."""
        raws = [entry for entry in arrivals.claims if self._checker.accepts_claim(*entry)]
        reports = [entry for entry in arrivals.reports if self._checker.accepts(*entry)]
        claims, bad_claims = messages.decode_claims([r for r, _ in raws], [at for _, at in raws])
        rss, bad_reports = messages.rss_rows(
            [r for r, _ in reports], [at for _, at in reports], self._site.window_ns
        )
        self._health.note(
            Traffic(claims, rss, arrivals.now_ns), [(r.rsu, r.time_ns, at) for r, at in reports]
        )
        traffic = Traffic(
            self._claim_quota.admit(claims, self._health.heard),
            self._rss_quota.admit(rss, self._site.rsu_ids),
            arrivals.now_ns,
        )
        self._drops.update(
            claim_malformed=bad_claims,
            rss_malformed=bad_reports,
            claim_flood=len(claims) - len(traffic.claims),
            rss_flood=len(rss) - len(traffic.rss),
        )
        return traffic

    def _publish(self, verdicts: Verdicts) -> None:
        for verifications, attacks in messages.verdict_messages(
            Verifications, Attacks, verdicts, self._site.window_ns, self._site.rsu_ids
        ):
            self._verifications.publish(self._signer.sign(verifications))
            self._attacks.publish(self._signer.sign(attacks))
            self._health.note_published(verifications.time_ns)
        self._markers.publish(verdicts)

    def _follow_clock(self, step_ns: int) -> None:
        """A replay starts afresh. A live center keeps what it knows of each vehicle."""
        self.get_logger().warning(f"The clock jumped by {step_ns / 1e9:+.1f} s.")
        self._resets += 1
        self._health.forget_senders()
        if self._replay:  # a looping bag brings the same sequence numbers again
            self._drops.update(self._engine.drops + self._checker.drops)
            self._engine = Engine(self._site, self._model, self._settings.seed)
            self._checker = Checker(self._keys)
        else:
            self._time.bridge(step_ns)

    def _statuses(self) -> Iterator[Status]:
        findings = self._engine.findings()
        advice = " ".join(finding.message for finding in findings if finding.code == "retrain")
        values = {"clock_resets": self._resets}
        if self._model is None:
            yield Status("model", WARN, NO_MODEL, values)
        else:
            running = f"running {', '.join(self._model.parameters)}"
            yield Status("model", WARN if advice else OK, advice or running, values)
        if fault := self._checker.refresh():
            yield Status("keys", ERROR, f"{fault} The keys from before stay in force.")
        elif self._keys is None:
            yield Status("keys", OK if self._replay else WARN, "accepting unsigned traffic")
        else:
            yield Status("keys", OK, "checking every message")
        self._health.note_refused(self._checker.stale_offsets_ns)
        self._checker.stale_offsets_ns.clear()
        drops = self._drops + self._checker.drops + self._engine.drops
        yield from self._health.report(drops, findings)


def main() -> None:
    def make() -> ProcessingCenter:
        center = ProcessingCenter()
        gc.freeze()  # or a full collection would walk every imported object in mid-window
        return center

    run_node(make)
