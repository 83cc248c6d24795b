import pytest
from inhand.real.connection import Connection
from inhand.shared.errors import InputError
from inhand.shared.runtime.settings import parse_settings


@pytest.mark.parametrize(
    ("address", "expected_host"), [("192.168.125.1", "192.168.125.1:80"), ("http://YuMi:8080/", "yumi:8080")]
)
def test_address_is_normalized(address, expected_host):
    assert Connection(robot={"address": address}).robot.host == expected_host


@pytest.mark.parametrize("address", ["me:hunter2@robot", "robot/hunter2", "robot:99999", "https://hunter2"])
def test_invalid_address_is_rejected_without_being_quoted(address):
    with pytest.raises(InputError, match="give a host") as error:
        parse_settings(Connection, {"robot": {"address": address}})
    assert "hunter2" not in str(error.value)
