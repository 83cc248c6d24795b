import pytest
from support.parts import write_parts


@pytest.fixture(scope="session")
def parts_directory(tmp_path_factory):
    """Meshes of the classes bottle, bracket, carton and nut."""
    return write_parts(tmp_path_factory.mktemp("parts"))
