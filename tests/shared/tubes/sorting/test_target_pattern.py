import numpy as np
import pytest
from inhand.shared.errors import InputError
from inhand.shared.tubes.sorting.target_pattern import make_spaced_pattern, read_pattern

TYPE_NAMES = ["blue", "purple", "weiß 5 ml"]
HOLES = np.array([(x, y) for x in (0, 0.02, 0.04) for y in (0, 0.02)])


def get_layout(pattern):
    return {label: name for label, name in zip(pattern.labels, pattern.names, strict=True) if name}


def test_make_spaced_pattern_fills_every_other_hole():
    assert get_layout(make_spaced_pattern(HOLES, TYPE_NAMES)) == {"A1": "blue", "A3": "purple"}


@pytest.mark.parametrize(
    "text",
    [
        "blue,,Purple\n-,weiß 5 ml\n",
        "\ufeff;1;2;3\r\nA;blue;;purple\r\nB;;weiß  5 ml ;\r\n;;;\r\n",
        "Rack 7\n,1,,2,3\nA,blue,,,purple\n \nB,,,weiß 5 ml\n",
        "blue\t\tpurple\n\tweiß 5 ml\t\n\n",
        'Hole,state,Type\nA01,tube,blue\nb2,tube,"weiß 5 ml"\nA3,tube,purple\nB1,empty,\n',
    ],
)
def test_read_pattern_accepts_spreadsheet_dialects(tmp_path, text):
    path = tmp_path / "pattern.csv"
    path.write_bytes(text.encode())
    assert get_layout(read_pattern(path, HOLES, TYPE_NAMES)) == {"A1": "blue", "A3": "purple", "B2": "weiß 5 ml"}


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("blue,,purpel\n,,\n", "hole A3: there is no type purpel; did you mean purple"),
        ("blue,\n,\n,purple\n", "3 rows of up to 2, and the rack 2 of 3"),
        ("hole,type\nA1,blue\nA1,purple\n", "listed twice"),
        (",,\n,,\n", "names no tube"),
    ],
)
def test_read_pattern_names_the_error(tmp_path, text, expected_message):
    path = tmp_path / "pattern.csv"
    path.write_text(text)
    with pytest.raises(InputError, match=expected_message):
        read_pattern(path, HOLES, TYPE_NAMES)
