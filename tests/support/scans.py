"""Real scans: cutting them through the command, and comparing the result with their authors' labels."""

import shutil

import cv2
import numpy as np
import yaml
from inhand.shared.commands.launch import execute
from inhand.shared.geometry.transforms import make_transform_from_rotation
from pypcd4 import PointCloud
from scipy.spatial.transform import Rotation

from support.photos import compute_mask_iou, read_source_mask
from support.truth import find_real_data

MIN_OBJECT_LABEL = 10  # in table-clouds, lower labels are the table and the background


def read_foreground_masks(dataset_name):
    """Return the true mask of all objects in each scan of "table-clouds" or "phoxi-bin", by the scan's stem."""
    directory = find_real_data(dataset_name)
    if dataset_name == "table-clouds":
        labels = {path.stem: PointCloud.from_path(path).pc_data["label"] for path in directory.glob("*.pcd")}
        return {stem: values.reshape(480, 640) >= MIN_OBJECT_LABEL for stem, values in labels.items()}
    masks = [cv2.imread(str(directory / f"segmask_{index}.png"), cv2.IMREAD_GRAYSCALE) for index in range(5)]
    return {f"depth_{index}": np.kron(mask, np.ones((2, 2))) > 0 for index, mask in enumerate(masks)}


def measure_foreground_ious(dataset_name, output_directory):
    """Cut a real dataset, and return the IoU of the union of each scan's cut-outs with its true foreground."""
    execute("cut", [f"captures={find_real_data(dataset_name)}", f"out={output_directory}"])
    ious = []
    for stem, true_mask in sorted(read_foreground_masks(dataset_name).items()):
        cutout_paths = (output_directory / dataset_name).glob(f"{stem}*.png")
        masks = [read_source_mask(path, true_mask.shape) for path in cutout_paths]
        ious.append(compute_mask_iou(np.any(masks, axis=0), true_mask))
    return ious


def write_gripper_scan(directory):
    """Copy the real gripper scan to `directory`, with its three poses combined into `T_cam_hand`."""
    source = find_real_data("gripper-rgbd")
    shutil.copytree(source, directory, ignore=shutil.ignore_patterns("*.txt"))
    camera_pose = yaml.safe_load((source / "camera.yaml").read_text())["cam1_in_leftarm"]
    T_link_cam = make_transform_from_rotation(Rotation.from_quat(camera_pose[3:]).as_matrix(), camera_pose[:3])
    T_base_cam = np.loadtxt(source / "arm_left_link_7_t_7.txt") @ T_link_cam
    np.savetxt(directory / "hand7.txt", np.linalg.inv(T_base_cam) @ np.loadtxt(source / "palm_in_base7.txt"))
    return directory
