"""Our message types and ROS's standard ones, serialised by rosbags. Needs no ROS."""

from functools import cache

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from lvs_ros.messages.fields import Message
from lvs_ros.resources import share_folder


@cache
def definitions() -> dict[str, str]:
    """The text of each of our message types, by full name."""
    files = sorted((share_folder() / "msg").glob("*.msg"))
    return {f"lvs_ros/msg/{file.stem}": file.read_text(encoding="utf-8") for file in files}


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, text in definitions().items():
        store.register(get_types_from_msg(text, name))
    return store


def message_class(name: str) -> type:
    """The class of a type, such as "RssReport" or "sensor_msgs/msg/NavSatFix"."""
    return typestore().types[name if "/" in name else f"lvs_ros/msg/{name}"]


def serialize(message: Message) -> bytes:
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def deserialize(raw: bytes, type_name: str) -> Message | None:
    """The message of a type with this full name, or None if the bytes are not one."""
    store = typestore()
    try:
        return store.deserialize_cdr(raw, type_name)
    except Exception:  # struct, numpy, the text codec and rosbags each have their own
        return None
