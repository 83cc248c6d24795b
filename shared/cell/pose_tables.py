"""Reading lists of poses in the formats that robot controllers and their users export."""

import re
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import InputError
from ..geometry.transforms import make_transform_from_rotation
from ..runtime.tables import (
    NumberedLines,
    TableColumn,
    check_table_file,
    convert_to_metres,
    get_positions,
    identify_position_axis,
    parse_columns,
    parse_rows,
    read_table_lines,
)
from .calibration_result import validate_rigid_transform

MAX_RADIANS = 2 * np.pi + 0.01
QUATERNION_TOLERANCE = 0.02
# The pattern of each rotation heading, and the template of its canonical key.
ROTATION_HEADINGS = {
    r"(?:.*_)?(?:q|quat|quaternion)_?([xyzw0-4])": r"q\1",
    r"(?:.*_)?(?:orientation|ori|rotation|rot|euler|angle)_?([xyzw])": r"rot_\1",
    r"(?:.*_)?(?:rotvec|rvec|rv|r)_?([xyzw])": r"r\1",
    r"(?:.*_)?(roll|pitch|yaw)": r"\1",
    r"(?:.*_)?[rm]_?([0-3])_?([0-3])": r"r\1\2",
    r"([abcoprtw])": r"\1",
}
# The pattern of each vendor's pose literal, and the heading of its numbers.
VENDOR_LITERALS = {
    r"\bp\[([^\[\]]+)\]": "x_m,y_m,z_m,rx,ry,rz",
    # The third list, of whole numbers, is the arm's configuration. Without it, the quaternion's order is unknown.
    r"\[\s*\[((?:[^\[\],]+,){2}[^\[\],]+)\]\s*,\s*\[([^\[\]]+)\]\s*,\s*\[[-\d\s,]+\]": "x_mm,y,z,q1,q2,q3,q4",
}
RTDE_COLUMNS = {f"actual_tcp_pose_{index}": key for index, key in enumerate(("x", "y", "z", "rx", "ry", "rz"))}
# Keys in the order x, y, z, w. ABB numbers a quaternion from 1, and others from 0, with the scalar first.
QUATERNION_KEYS = ("qx qy qz qw", "qx qy qz w", "rot_x rot_y rot_z rot_w", "rx ry rz rw", "q2 q3 q4 q1", "q1 q2 q3 q0")
MATRIX_KEYS = ("r11 r12 r13 r21 r22 r23 r31 r32 r33", "r00 r01 r02 r10 r11 r12 r20 r21 r22")
# Keys, their scipy axis sequence, and their default unit: ROS, FANUC and Kawasaki.
EULER_CONVENTIONS = (("roll pitch yaw", "xyz", None), ("w p r", "xyz", "deg"), ("o a t", "ZYZ", "deg"))
HEADING_ADVICE = (
    "x,y,z followed by qx,qy,qz,qw in any order, by rx,ry,rz for a rotation vector in radians, or by roll,pitch,yaw "
    "for rotations about the fixed x, y and z axes"
)


def read_poses(path: Path) -> np.ndarray:
    """Read poses (N, 4, 4), in metres, from a `.mat`, `.npy` or text file.

    Raises `InputError` if the file is malformed, or if its rotation convention is ambiguous.
    """
    if path.suffix.lower() in (".mat", ".npy"):
        return _convert_matrices(path, _load_array(path))
    lines = _expand_vendor_literals(read_table_lines(path))
    if (columns := parse_columns(path, lines, _identify_column, min_column_count=6)) is None:
        return _convert_matrices(path, parse_rows(path, lines, (4, 6, 7, 12, 16)))
    return _validate_poses(
        path, make_transform_from_rotation(_convert_rotations(path, columns), get_positions(columns))
    )


def _load_array(path: Path) -> np.ndarray:
    """Load rows, or matrices stacked along the first axis. MATLAB stacks them along the last."""
    check_table_file(path)
    try:
        if path.suffix.lower() == ".npy":
            array = np.atleast_2d(np.load(path)).astype(float)
            is_stacked_last = array.shape[-1] != 4
        else:
            from scipy.io import loadmat

            (array,) = (value.astype(float) for key, value in loadmat(path).items() if not key.startswith("__"))
            is_stacked_last = True
    except (ValueError, TypeError, EOFError, NotImplementedError, OSError, IndexError) as error:
        raise InputError(f"{path} must hold 4×4 matrices and nothing else ({error})") from None
    return np.moveaxis(array, 2, 0) if array.ndim == 3 and is_stacked_last else array


def _expand_vendor_literals(lines: NumberedLines) -> NumberedLines:
    """Convert URScript `p[…]` or RAPID robtarget literals, whose meaning is fixed, to rows below a heading."""
    for pattern, heading in VENDOR_LITERALS.items():
        rows = [
            (line_number, ",".join(match.groups()))
            for line_number, line in lines
            for match in re.finditer(pattern, line)
        ]
        if rows:
            return [(0, heading), *rows]
    return lines


def _identify_column(heading: str) -> str | None:
    """Return the canonical key of a position or rotation heading, or None for any other."""
    for pattern, template in ROTATION_HEADINGS.items():
        if match := re.fullmatch(pattern, heading):
            return match.expand(template)
    return RTDE_COLUMNS.get(heading) or identify_position_axis(heading)


def _convert_rotations(path: Path, columns: dict[str, TableColumn]) -> np.ndarray:
    """Return rotation matrices (N, 3, 3) from the first representation whose columns are all present."""

    def stack_columns(keys: str) -> np.ndarray | None:
        is_complete = columns.keys() >= set(keys.split())
        return np.column_stack([columns[key].values for key in keys.split()]) if is_complete else None

    for keys in QUATERNION_KEYS:
        if (quaternions := stack_columns(keys)) is not None:
            return _convert_quaternions(path, quaternions)
    for keys in MATRIX_KEYS:
        if (entries := stack_columns(keys)) is not None:
            return entries.reshape(-1, 3, 3)
    for keys, sequence, default_unit in EULER_CONVENTIONS:
        if (angles := stack_columns(keys)) is not None:
            unit = _get_angle_unit(columns, keys) or default_unit or _infer_angle_unit(path, angles)
            return Rotation.from_euler(sequence, angles, degrees=unit == "deg").as_matrix()
    if (vectors := stack_columns("rx ry rz")) is not None:
        if _get_angle_unit(columns, "rx ry rz") != "deg" and np.abs(vectors).max() <= MAX_RADIANS:
            return Rotation.from_rotvec(vectors).as_matrix()
        cause = "rx, ry and rz are in degrees, so they are probably Euler angles, whose order differs among robots"
    elif stack_columns("a b c") is not None:
        cause = "A, B and C are yaw, pitch and roll on a KUKA, but roll, pitch and yaw on a Mitsubishi"
    else:
        cause = "its headings do not say how the rotation is expressed"
    raise InputError(f"{path} is ambiguous: {cause}. Head its columns {HEADING_ADVICE}")


def _convert_quaternions(path: Path, quaternions_xyzw: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(quaternions_xyzw, axis=1)
    worst_index = np.abs(norms - 1).argmax()
    if abs(norms[worst_index] - 1) > QUATERNION_TOLERANCE:
        raise InputError(
            f"{path}, pose {worst_index + 1}: its quaternion has length {norms[worst_index]:.3g}, but must have 1"
        )
    return Rotation.from_quat(quaternions_xyzw).as_matrix()


def _get_angle_unit(columns: dict[str, TableColumn], keys: str) -> str | None:
    return next((columns[key].unit for key in keys.split() if columns[key].unit in ("deg", "rad")), None)


def _infer_angle_unit(path: Path, angles: np.ndarray) -> str:
    """Return "deg" or "rad". Poses that all stay within 6° cannot calibrate, so small angles must be radians."""
    if np.abs(angles).max() > MAX_RADIANS:
        return "deg"
    if len(angles) == 1 and angles.any():
        raise InputError(f"{path} is ambiguous: its angles could be degrees or radians; head them roll_deg or roll_rad")
    return "rad"


def _convert_matrices(path: Path, array: np.ndarray) -> np.ndarray:
    """Convert 4×4 or 3×4 matrices, stacked or flattened to one a row, to poses (N, 4, 4) in metres.

    Column-major order is detected only for 4×4 matrices, whose constant row reveals it.
    """
    if array.ndim == 2 and array.shape[1] in (6, 7):
        options = "a rotation vector or Euler angles" if array.shape[1] == 6 else "a quaternion with w first or last"
        raise InputError(
            f"{path} is ambiguous: rows of {array.shape[1]} numbers could hold {options}. Save it as text with a "
            f"heading line: {HEADING_ADVICE}"
        )
    last_row = (0, 0, 0, 1)
    if array.ndim not in (2, 3) or array.shape[-1] not in (4, 12, 16) or not array.size:
        raise InputError(f"{path} must hold 4×4 or 3×4 matrices, but its shape is {array.shape}")
    rows = array.reshape(-1, 4)
    can_be_4x4 = array.shape[-1] != 12 and len(rows) % 4 == 0
    can_be_3x4 = array.shape[-1] != 16 and len(rows) % 3 == 0
    if can_be_4x4 and np.allclose(rows[:4, 3], last_row) and rows[3, :3].any():
        matrices = rows.reshape(-1, 4, 4).transpose(0, 2, 1).copy()
    elif can_be_3x4 and not np.isclose(rows, last_row).all(axis=1).any():
        matrices = make_transform_from_rotation(rows.reshape(-1, 3, 4)[..., :3], rows.reshape(-1, 3, 4)[..., 3])
    elif len(rows) % 4 == 0:
        matrices = rows.reshape(-1, 4, 4)
    else:
        raise InputError(f"{path} has {len(rows)} rows of 4 numbers, which is no whole number of 4×4 matrices")
    matrices[:, :3, 3] = convert_to_metres(matrices[:, :3, 3])
    return _validate_poses(path, matrices)


def _validate_poses(path: Path, poses: np.ndarray) -> np.ndarray:
    """Return `poses`, or raise `InputError` for the first that is not a rigid transform."""
    for index, matrix in enumerate(poses):
        try:
            validate_rigid_transform(matrix.tolist())
        except ValueError as error:
            raise InputError(f"{path}, matrix {index + 1}: {error}; list each matrix row by row") from None
    return poses
