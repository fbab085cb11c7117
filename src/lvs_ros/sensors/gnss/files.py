"""The fixes in a file, whether that is a receiver's log or a bag."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date
from pathlib import Path
from statistics import median

from lvs_ros.errors import InputError
from lvs_ros.progress import Progress, silent
from lvs_ros.sensors.gnss.fix import Fix, Track, from_navsatfix, stamp_ns
from lvs_ros.sensors.gnss.logs import read_log
from lvs_ros.sensors.raw_files import first_bytes

_BAG_SUFFIXES = (".mcap", ".db3", ".zstd", ".bag")
_NOTABLE_LEAD_S = 0.5


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in _BAG_SUFFIXES or path.name == "metadata.yaml"


def read_track(
    path: Path,
    topic: str | None = None,
    first_day: date | None = None,
    progress: Progress = silent,
    one_receiver: bool = True,
) -> Track:
    """With `one_receiver`, a bag with several NavSatFix topics needs `topic`."""
    if path.is_file() and first_bytes(path).startswith(b"#ROSBAG V"):
        raise InputError(f"{path} is a ROS 1 bag. Convert it with `rosbags-convert`.")
    if is_bag(path):
        return _read_bag(path.parent if path.name == "metadata.yaml" else path, topic, one_receiver)
    if topic:
        raise InputError(f"{path} is not a bag, so it has no topic {topic}.")
    return read_log(path, first_day, progress)


def _read_bag(path: Path, wanted: str | None, one_receiver: bool) -> Track:
    """A fix has the time of its stamp, or that at which it was recorded if it has no stamp."""
    from lvs_ros.recordings.bags import read_messages

    notes: list[str] = []
    drops: Counter[str] = Counter()
    fixes: list[Fix] = []
    present: set[str] = set()
    leads_s: dict[str, list[float]] = defaultdict(list)
    for topic, log_ns, message in read_messages(path, "sensor_msgs/msg/NavSatFix", notes):
        present.add(topic)
        if wanted and topic.strip("/") != wanted.strip("/"):
            continue
        leads = leads_s[topic]
        fix = from_navsatfix(message)
        if stamp_ns(message.header.stamp) is None:
            drops["malformed_stamp"] += 1
        elif not fix.has_position:
            drops["no_fix"] += 1
        else:
            fixes.append(fix if fix.time_ns else replace(fix, time_ns=log_ns))
            leads.append((fixes[-1].time_ns - log_ns) / 1e9)
    names = ", ".join(sorted(present))
    if not present:
        raise InputError(" ".join([*notes, f"{path} has no sensor_msgs/NavSatFix messages."]))
    if not leads_s:
        raise InputError(f"{path} has no NavSatFix topic {wanted}. It has: {names}.")
    if len(leads_s) > 1:
        if one_receiver:
            raise InputError(f"{path} has fixes on {names}. Choose one with --topic.")
        notes.append(f"{path}: the fixes of {names} are mixed; --topic picks one.")
    for topic, leads in sorted(leads_s.items()):
        if leads and abs(lead_s := median(leads)) > _NOTABLE_LEAD_S:
            notes.append(
                f"{path}: stamps on {topic} are {lead_s:+.2f} s from the recorder's clock."
            )
    return Track(fixes, True, drops, notes)
