"""The sentences at the top of an evaluation's report."""

from lvs_ros.engine.verdicts import JAMMING
from lvs_ros.evaluation.catalogue import HONEST
from lvs_ros.evaluation.methods import CONTROL, DEFAULT, PRINTED, title
from lvs_ros.evaluation.metrics import Estimate
from lvs_ros.evaluation.report import tables
from lvs_ros.evaluation.report.page import Cell
from lvs_ros.evaluation.report.words import counted, duration, listed, percent
from lvs_ros.evaluation.results import ON_ROAD, Evaluation

USUALLY = 0.9
ENOUGH_EPISODES = 30
CONTROL_IS_BLIND = 0.35
"""Best thresholds flatter a coin toss, so a control above this has learned next to nothing."""


def main_case(found: Evaluation) -> tuple[str, float]:
    """The comparison that the top of the report speaks of: one with an attack, if any has."""
    attacked = [
        key for key in found.comparisons if found.estimate("detection_rate", DEFAULT, *key).episodes
    ]
    keys = attacked or found.comparisons or [(ON_ROAD, found.main_distance_m)]
    return min(keys, key=lambda key: abs(key[1] - found.main_distance_m))


def story(found: Evaluation) -> list[str]:
    case, r_m = main_case(found)
    told = (_verdicts(found, case, r_m), _ranking(found, case, r_m), _other_attacks(found))
    return [sentences.strip() for sentences in told if sentences]


def headlines(found: Evaluation) -> list[Cell]:
    attacked = f"liars at {main_case(found)[1]:g} m" if found.injected else "attacked episodes"
    wanted = (
        ("detection_rate", percent, f"of {attacked} caught"),
        ("false_alarm_windows", percent, "of honest windows with an alarm"),
        ("honest_ending_verified", percent, "of honest episodes end verified"),
        ("best_total_error", tables.error, "total error at the threshold best in hindsight"),
    )
    return [
        Cell(form(estimate.value), meaning)
        for metric, form, meaning in wanted
        if (estimate := found.estimate(metric, DEFAULT, *main_case(found))).episodes
    ]


def _verdicts(found: Evaluation, case: str, r_m: float) -> str:
    caught, delay, alarms, unknown = (
        found.estimate(metric, DEFAULT, case, r_m)
        for metric in ("detection_rate", "time_to_detect_s", "false_alarm_windows", "unknown_share")
    )
    text, limit = "", found.site.false_alarm_rate
    if caught.episodes:
        who = (
            f"{counted(caught.episodes, 'liar')} who claimed another place on the road, at least "
            f"{r_m:g} m from the truth"
            if found.injected
            else f"{counted(caught.episodes, 'attacked episode')} in {case}"
        )
        text = f"The default detector caught {round(caught.value * caught.episodes):,} of {who}"
        when = f"after a median of {duration(delay.value)}" if delay.value else "mostly at once"
        text += f", {when}. " if delay.episodes else ". "
    if alarms.episodes:
        text += "It" if text else "The default detector"
        text += (
            f" left {percent(unknown.value)} of all claims unknown, and raised an alarm in "
            f"{percent(alarms.value)} of honest windows{beside_limit(alarms, limit)}."
        )
    return text


def beside_limit(alarms: Estimate, limit: float) -> str:
    allowed = f"the site's limit of {percent(limit)}"
    if alarms.value > limit:
        return f", {'well ' * (alarms.low > limit)}above {allowed}"
    if alarms.high <= limit:
        return f", within {allowed}"
    return f"; there were too few to show that {allowed} holds"


def _ranking(found: Evaluation, case: str, r_m: float) -> str:
    errors = {m: found.estimate("best_total_error", m, case, r_m) for m in found.methods}
    rivals = {
        m: e for m, e in errors.items() if e.episodes and m not in (DEFAULT, PRINTED, CONTROL)
    }
    if not (own := errors[DEFAULT]).episodes:
        return ""
    text = f"At the threshold that is best in hindsight, its total error is {own.value:.3f}"
    if (real := found.estimate("total_error", DEFAULT, case, r_m)).episodes:
        text = (
            f"Its verdicts have a total error of {real.value:.3f}, with unknown counted as wrong. "
            f"Its score, at the threshold that is best in hindsight, has {own.value:.3f}"
        )
    if rivals:
        name, rival = min(rivals.items(), key=lambda item: item[1].value)
        apart = own.high < rival.low or rival.high < own.low
        text += f", against {rival.value:.3f} for {title(name)}, the best of the other detectors"
        text += "" if apart else "; this recording is too short to tell those two apart"
    if (control := errors.get(CONTROL)) and control.episodes:
        text += f". A network that sees only the claims scores {control.value:.3f}"
        if control.value >= CONTROL_IS_BLIND:
            text += ", so it finds little in them"
        elif control.high < CONTROL_IS_BLIND and control.episodes >= ENOUGH_EPISODES:
            text += ", so these lies show in the claims alone, whatever the radio says"
    return f"{text}."


def _other_attacks(found: Evaluation) -> str:
    cases = tables.other_cases(found, attacked=True)
    rates = {case: found.estimate("detection_rate", DEFAULT, case).value for case in cases}
    if not rates:
        return ""
    weak = sorted((case for case in cases if rates[case] < USUALLY), key=rates.__getitem__)
    text = (
        f"Of {counted(len(cases), 'other attack')}, the default detector caught "
        f"{len(cases) - len(weak)} in at least {percent(USUALLY)} of episodes."
    )
    jammers = set(found.episodes["case"][found.episodes["truth"] == JAMMING])
    if jammers and not found.shows_jamming:
        weak = [case for case in weak if case not in jammers]
        text += " A jammer barely shows here, since the RSUs report neither noise nor lost frames."
    if weak:
        text += f" It did worst on: {listed([f'{c} ({percent(rates[c])})' for c in weak[:3]])}."
    usual = found.estimate("false_alarm_episodes", DEFAULT, HONEST).high
    troubling = [
        f"{case} ({percent(alarms.value)} of episodes)"
        for case in tables.other_cases(found, attacked=False)
        if (alarms := found.estimate("false_alarm_episodes", DEFAULT, case)).value > usual
    ]
    return text + (f" These faults added false alarms: {listed(troubling)}." if troubling else "")
