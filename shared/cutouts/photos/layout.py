"""Reads the class of each photo from the directories below `photos=`."""

from pathlib import Path

from ...datasets.records import normalize_class_name
from ...datasets.splits import SPLIT_ALIASES
from ...errors import InputError
from ...imaging.image_io import IMAGE_FILE_SUFFIXES, find_images
from ...runtime.filesystem import list_visible_files
from .settings import MAX_PHOTOS

# A lone directory with one of these names contains classes, and is not itself a class.
WRAPPER_NAMES = {"classes", "data", "dataset", "images", "img", "imgs", "objects", "parts", "photos", "pictures"}
Directories = tuple[str, ...]


def group_photos_by_class(root: Path) -> tuple[dict[str, list[Path]], list[dict[str, str]]]:
    """Return the training photos by class, and the `skipped` entries for all other files below `root`.

    With no class directories, `root` is the class. Raises `InputError` if the layout is ambiguous.
    """
    if not root.is_dir():
        raise InputError(f"{root} is not a directory; put each part's photos in {root}/<class>/")
    if len(photos := find_images(root)) > MAX_PHOTOS:
        raise InputError(f"{root} holds {len(photos)} images, over the limit of {MAX_PHOTOS}; ten per class are enough")
    reasons = {
        path: "it is not an image in a format that inhand reads"
        for path in list_visible_files(root)
        if path.suffix.lower() not in IMAGE_FILE_SUFFIXES
    }
    directories = {path: path.relative_to(root).parts[:-1] for path in photos}
    held_out = {path: split for path, parts in directories.items() if (split := _find_held_out_split(parts))}
    reasons |= {path: f"it is in the split {split}, which is not trained on" for path, split in held_out.items()}
    directories = _strip_wrappers(root, _strip_splits(root, directories), held_out)
    is_nested = any(parts for path, parts in directories.items() if path not in held_out)
    by_class = {}
    for path in photos:
        if path in held_out:
            continue
        if is_nested and not directories[path]:
            reasons[path] = "it is not in a class directory"
        else:
            by_class.setdefault(normalize_class_name(directories[path][0] if is_nested else root.name), []).append(path)
    held_out_classes = {normalize_class_name(directories[path][0]) for path in held_out if directories[path]}
    if (missing := sorted(held_out_classes - by_class.keys() - WRAPPER_NAMES)) or not by_class:
        raise InputError(
            f"{root} has {', '.join(missing) or 'photos'} only in the split directories "
            f"{', '.join(sorted(set(held_out.values())))}, which are not trained on; put each class's photos in "
            f"{root}/train/<class>/ or {root}/<class>/, or give photos= the directory of one split"
        )
    return dict(sorted(by_class.items())), [{"file": str(path), "reason": reasons[path]} for path in sorted(reasons)]


def _get_split(name: str) -> str | None:
    return SPLIT_ALIASES.get(name.casefold())


def _find_held_out_split(parts: Directories) -> str | None:
    return next((part for part in parts if _get_split(part) in ("val", "test")), None)


def _strip_splits(root: Path, directories: dict[Path, Directories]) -> dict[Path, Directories]:
    """Remove the split directories from each path. Beside other classes, `train` is a class too."""
    other_classes = sorted({parts[0] for parts in directories.values() if parts and not _get_split(parts[0])})
    stripped = {}
    for path, parts in directories.items():
        is_class = bool(other_classes and parts) and _get_split(parts[0]) == "train"
        if is_class and parts[1:]:
            raise InputError(
                f"{root / parts[0]} may be a split or a class, since {other_classes[0]} is beside it; "
                f"give photos={root / parts[0]}, or put each class's photos directly in {root}/<class>/"
            )
        stripped[path] = parts if is_class else tuple(part for part in parts if not _get_split(part))
    return stripped


def _strip_wrappers(
    root: Path, directories: dict[Path, Directories], held_out: dict[Path, str]
) -> dict[Path, Directories]:
    """Remove the leading directories that contain nothing but further directories of photos."""
    wrapper_names = WRAPPER_NAMES | {root.name.casefold()}  # an archive often unpacks as NAME/NAME
    while True:
        nested = {path: parts for path, parts in directories.items() if parts and path not in held_out}
        if len({parts[0] for parts in nested.values()}) != 1 or min(map(len, nested.values())) < 2:
            return directories
        path, (name, *_) = next(iter(nested.items()))
        if name.casefold() not in wrapper_names:
            break
        directories = {path: parts[1:] if parts[:1] == (name,) else parts for path, parts in directories.items()}
    if len(children := sorted({parts[1] for parts in nested.values()})) > 1:
        directory = next(parent for parent in path.parents if parent.name == name)
        raise InputError(
            f"{directory} may be one class, or contain the classes {', '.join(children[:5])}; "
            f"for several give photos={directory}, and for one move the photos directly into it"
        )
    return directories
