import pytest
from pydantic import ValidationError

from lvs_ros.settings import Settings, describe_faults


class Beacon(Settings):
    rate_hz: float


def test_a_fault_names_the_key_and_the_value():
    with pytest.raises(ValidationError) as caught:
        Beacon.model_validate({"rate_hz": "20 Hz"})
    text = describe_faults(caught.value, "parameter ")
    assert text.startswith("parameter rate_hz: ")
    assert text.endswith("(it is '20 Hz')")
