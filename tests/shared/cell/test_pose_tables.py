"""Reading poses and points from the tables that robots and their users export."""

import numpy as np
import pytest
from inhand.shared.cell.pose_tables import read_poses
from inhand.shared.errors import InputError
from inhand.shared.runtime.tables import read_points
from scipy.io import savemat


def make_rotation_matrix(axis, angle):
    """Rodrigues' formula, so that the expected values do not come from the library under test."""
    skew = np.cross(np.eye(3), axis)
    return np.eye(3) + np.sin(angle) * skew + (1 - np.cos(angle)) * skew @ skew


rng = np.random.default_rng(0)
XYZ = rng.uniform(-0.8, 0.8, (12, 3))
AXES = rng.normal(size=(12, 3))
AXES /= np.linalg.norm(AXES, axis=1, keepdims=True)
ANGLES = rng.uniform(0, 2 * np.pi, (12, 1))
POSES = np.tile(np.eye(4), (12, 1, 1))
POSES[:, :3, :3] = R = np.array(list(map(make_rotation_matrix, AXES, ANGLES[:, 0], strict=True)))
POSES[:, :3, 3] = XYZ
QXYZ = AXES * np.sin(ANGLES / 2)
QW = np.cos(ANGLES / 2)
RPY = np.column_stack([np.arctan2(R[:, 2, 1], R[:, 2, 2]), -np.arcsin(R[:, 2, 0]), np.arctan2(R[:, 1, 0], R[:, 0, 0])])
OAT = np.column_stack([np.arctan2(R[:, 1, 2], R[:, 0, 2]), np.arccos(R[:, 2, 2]), np.arctan2(R[:, 2, 1], -R[:, 2, 0])])
INDEX = np.arange(12)[:, None]
ROS_HEADING = ",".join(
    [
        "%time",
        *(f"field.pose.position.{axis}" for axis in "xyz"),
        *(f"field.pose.orientation.{axis}" for axis in "xyzw"),
    ]
)


def write_table(directory, heading, columns, delimiter=",", template="{}"):
    rows = [template.format(delimiter.join(f"{value:.7f}" for value in row)) for row in np.hstack(columns)]
    path = directory / "poses.csv"
    path.write_text("\n".join([heading, *rows]))
    return path


@pytest.mark.parametrize(
    ("heading", "columns", "delimiter", "template"),
    [
        ("x,y,z,qx,qy,qz,qw", [XYZ, QXYZ, QW], ",", "{}"),
        ("qw,qx,qy,qz,x,y,z", [QW, QXYZ, 1000 * XYZ], ",", "{}"),
        ("X [cm] Y [cm] Z [cm] Qw Qx Qy Qz", [100 * XYZ, QW, QXYZ], "  ", "{}"),
        ("# timestamp tx ty tz qx qy qz qw", [INDEX, XYZ, QXYZ, QW], " ", "{}"),
        (ROS_HEADING, [INDEX, XYZ, QXYZ, QW], ",", "{}"),
        ("Poses of 3 May\nimage;x_in;y_in;z_in;q0;q1;q2;q3;note", [XYZ / 0.0254, QW, QXYZ], ";", "a 1.png;{};"),
        ("X\tY\tZ\tq1\tq2\tq3\tq4", [1000 * XYZ, QW, QXYZ], "\t", "{}"),
        ("posX,posY,posZ,rotX,rotY,rotZ,rotW", [XYZ, QXYZ, QW], ",", "{}"),
        ("X (mm),Y (mm),Z (mm),RX (rad),RY (rad),RZ (rad)", [1000 * XYZ, AXES * ANGLES], ",", "{}"),
        (" ".join(f"actual_TCP_pose_{index}" for index in range(6)), [XYZ, AXES * ANGLES], " ", "{}"),
        ("", [XYZ, AXES * ANGLES], ", ", "p[{}]"),
        ("x,y,z,roll,pitch,yaw", [XYZ, RPY], ",", "{}"),
        ("x,y,z,yaw,pitch,roll", [XYZ, np.degrees(RPY[:, ::-1])], ",", "{}"),
        ("X,Y,Z,W,P,R", [1000 * XYZ, np.degrees(RPY)], ",", "{}"),
        ("X,Y,Z,O,A,T", [1000 * XYZ, np.degrees(OAT)], ",", "{}"),
        ("x,y,z,r11,r12,r13,r21,r22,r23,r31,r32,r33", [XYZ, R.reshape(-1, 9)], ",", "{}"),
        ("", [POSES.reshape(-1, 16)], " ", "{}"),
        ("", [POSES.transpose(0, 2, 1).reshape(-1, 16)], ", ", "[{}]"),
        ("", [POSES[:, :3].reshape(-1, 12)], " ", "{}"),
        ("# rotation beside x y z", [POSES.reshape(-1, 4)], " ", "{}"),
        ("", [POSES[:, :3].reshape(-1, 4) * (1, 1, 1, 1000)], " ", "{}"),
    ],
)
def test_read_poses_parses_exported_table(tmp_path, heading, columns, delimiter, template):
    assert read_poses(write_table(tmp_path, heading, columns, delimiter, template)) == pytest.approx(POSES, abs=1e-5)


def test_read_poses_parses_rapid_targets(tmp_path):
    targets = zip((1000 * XYZ).tolist(), np.hstack([QW, QXYZ]).tolist(), strict=True)
    lines = [f"CONST robtarget p10:=[{xyz},{wxyz},[0,-1,0,4],[9E9,9E9,9E9,9E9,9E9,9E9]];" for xyz, wxyz in targets]
    path = tmp_path / "poses.mod"
    path.write_text("\n".join(["MODULE poses", *lines, "ENDMODULE"]))
    assert read_poses(path) == pytest.approx(POSES)


def test_read_poses_accepts_decimal_commas_between_semicolons(tmp_path):
    path = write_table(tmp_path, "x;y;z;qx;qy;qz;qw", [XYZ, QXYZ, QW], ";")
    path.write_text(path.read_text().replace(".", ","))
    assert read_poses(path) == pytest.approx(POSES, abs=1e-5)


@pytest.mark.parametrize("array", [POSES, POSES[:, :3], POSES.reshape(-1, 16), np.moveaxis(POSES, 0, 2)])
def test_read_poses_loads_numpy_array(tmp_path, array):
    path = tmp_path / "poses.npy"
    np.save(path, array)
    assert read_poses(path) == pytest.approx(POSES)


def test_read_poses_unstacks_matlab_matrices_along_last_axis(tmp_path):
    path = tmp_path / "poses.mat"
    savemat(path, {"poses": np.moveaxis(POSES[:4], 0, 2)})
    assert read_poses(path) == pytest.approx(POSES[:4])


@pytest.mark.parametrize(
    ("heading", "columns", "expected_message"),
    [
        ("", [XYZ, QXYZ, QW], "w first or last"),
        ("", [XYZ, RPY], "rotation vector or Euler"),
        ("x,y,z,rx,ry,rz", [XYZ, np.degrees(RPY)], "order differs among robots"),
        ("X,Y,Z,A,B,C", [XYZ, np.degrees(RPY)], "KUKA"),
        ("x,y,z,rot_x,rot_y,rot_z", [XYZ, RPY], "do not say how the rotation"),
        ("x,y,z,roll,pitch,yaw", [XYZ[:1], RPY[:1]], "degrees or radians"),
        ("x,y,z,qx,qy,qz,qw", [XYZ, QXYZ, INDEX], "quaternion has length"),
        ("x,y,z,qx,qy,qz,qw", [XYZ, QXYZ], "line 2: it must hold 7 numbers"),
        ("tcp_x,flange_x,y,z,qx,qy,qz,qw", [INDEX, XYZ, QXYZ, QW], "tcp_x and flange_x"),
        ("", [R.reshape(-1, 9), XYZ], "row by row"),
    ],
)
def test_read_poses_rejects_ambiguous_table(tmp_path, heading, columns, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_poses(write_table(tmp_path, heading, columns))


@pytest.mark.parametrize(
    "text",
    [
        'No.,Z (mm),X (mm),Y (mm),remark\n1,3,1.5,2,"left, rear"\n2,6,4,5,\n',
        "name;x in mm;y in mm;z in mm\nP1;1,5;2;3\nP2;4;5;6",
        "# the x y z of each marker\nx,y,z,normal_x\n0.0015,0.002,0.003,1\n0.004,0.005,0.006,1",
        "# measured as y x z on Monday\n0.002 0.0015 0.003\n0.005 0.004 0.006  # checked",
    ],
)
def test_read_points_selects_columns_by_heading(tmp_path, text):
    path = tmp_path / "points.csv"
    path.write_text(text)
    assert 1000 * read_points(path) == pytest.approx(np.array([[1.5, 2, 3], [4, 5, 6]]))


@pytest.mark.parametrize("row", ["2,4,,6", "2,4,5", "2,4,5,5,6"])
def test_read_points_rejects_missing_or_extra_cell(tmp_path, row):
    path = tmp_path / "points.csv"
    path.write_text(f"index,x,y,z\n1,1,2,3\n{row}")
    with pytest.raises(InputError, match="line 3"):
        read_points(path)
