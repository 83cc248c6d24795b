import os

import numpy as np
import pytest
from inhand.shared.errors import InputError
from inhand.sim.physics.bullet import GRAVITY, IDENTITY_QUATERNION, BulletWorld, suppress_native_output


def test_suppress_native_output_restores_descriptors_after_error(capfd):
    with pytest.raises(ZeroDivisionError), suppress_native_output():
        os.write(1, b"hidden")
        os.write(2, b"hidden")
        raise ZeroDivisionError
    os.write(1, b"out")
    os.write(2, b"err")
    assert tuple(capfd.readouterr()) == ("out", "err")


def test_list_contacts_reports_weight_of_resting_box():
    """Guards the positions of the fields in PyBullet's tuples."""
    physics = BulletWorld()
    physics.set_gravity(GRAVITY)
    floor = physics.create_rigid_body(physics.create_plane_shape())
    shape = physics.create_box_shape(np.full(3, 0.5))
    box = physics.create_rigid_body(shape, ((0, 0, 0.5), IDENTITY_QUATERNION), mass=2)
    physics.step(100)
    contacts = physics.list_contacts(box)
    assert {(contact.link, contact.other_body, contact.other_link) for contact in contacts} == {(-1, floor, -1)}
    assert max(abs(contact.distance) for contact in contacts) < 1e-3
    assert sum(contact.normal_force for contact in contacts) == pytest.approx(2 * GRAVITY, rel=0.01)


def test_load_urdf_rejects_unreadable_file_silently(tmp_path, capfd):
    path = tmp_path / "broken.urdf"
    path.write_text("<robot")
    with pytest.raises(InputError, match="PyBullet cannot load"):
        BulletWorld().load_urdf(path, np.eye(4))
    assert tuple(capfd.readouterr()) == ("", "")
