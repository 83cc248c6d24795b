from pathlib import Path

import pytest
from inhand.shared.datasets.records import Dataset, Label, LabelledImage
from inhand.shared.errors import InputError
from inhand.shared.learning.class_matching import match_class_names, match_classes

PATH = Path("data")


def make_dataset(*names):
    return Dataset(list(names), {"val": [LabelledImage(PATH, (9, 9), [Label(name, (0, 0, 1, 1)) for name in names])]})


@pytest.mark.parametrize(
    ("name", "model_name"),
    [
        ("Red_Cap", "red cap"),
        ("RedCap", "red-cap"),
        ("\uff2d8 nut", "m8_nut"),
        ("STRASSE", "straße"),
        ("M6_10", "m6-10"),
    ],
)
def test_match_classes_ignores_case_unicode_form_and_separators(name, model_name):
    assert match_classes(make_dataset(name), ["other", model_name], PATH) == {name: model_name}


@pytest.mark.parametrize(("name", "model_name"), [("M1.6", "M16"), ("M1-6", "M1.6"), ("A-", "A"), ("côte", "cote")])
def test_match_classes_keeps_distinct_names_apart(name, model_name):
    with pytest.raises(InputError, match="but the model knows"):
        match_classes(make_dataset(name), [model_name], PATH)


def test_match_classes_prefers_exact_names():
    assert match_classes(make_dataset("a", "A"), ["A", "a"], PATH) == {"a": "a", "A": "A"}


@pytest.mark.parametrize(("names", "model_names"), [(["BLUE"], ["Blue", "blue"]), (["Blue", "blue"], ["blue"])])
def test_match_classes_refuses_ambiguous_names(names, model_names):
    with pytest.raises(InputError, match="ambiguously"):
        match_classes(make_dataset(*names), model_names, PATH)


def test_match_class_names_keeps_the_datasets_order():
    assert match_class_names(make_dataset("b", "a"), ["a", "b"], PATH) == ["b", "a"]


def test_match_class_names_maps_a_placeholder_to_the_first_class():
    assert match_class_names(make_dataset("0"), ["a", "b"], PATH) == ["a"]


def test_match_class_names_lists_both_sides_if_none_matches():
    with pytest.raises(InputError, match="has the classes cat, but the model knows a, b"):
        match_class_names(make_dataset("cat"), ["a", "b"], PATH)
