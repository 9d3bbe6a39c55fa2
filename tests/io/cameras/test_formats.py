"""Each tool's camera file gives the cloud that an independent projection gives, as an argument and by discovery."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
import yaml
from captures import create_texture, read_vertices
from PIL import Image

WIDTH, HEIGHT = 160, 120
FX, FY, CX, CY = 152.0, 153.0, 81.0, 58.0
K = [FX, 0, CX, 0, FY, CY, 0, 0, 1]
FLAT = {"fx": FX, "fy": FY, "cx": CX, "cy": CY}
SIZE = {"width": WIDTH, "height": HEIGHT}
BROWN = [-0.3, 0.1, 0.004, -0.003, 0.01]
FISHEYE = [0.05, -0.02, 0.01, 0.002]
OPEN3D = {**SIZE, "intrinsic_matrix": [FX, 0, 0, 0, FY, 0, CX, CY, 1]}
DOUBLE_K = [2 * FX, 0, 2 * CX + 0.5, 0, 2 * FY, 2 * CY + 0.5, 0, 0, 1]
RECTIFIED_K = [120, 0, 78, 0, 130, 61, 0, 0, 1]
OPENCV_YAML = f"""%YAML:1.0
---
image_width: {WIDTH}
image_height: {HEIGHT}
camera_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: {K}
distortion_coefficients: !!opencv-matrix
   rows: 5
   cols: 1
   dt: d
   data: {BROWN}
"""
OPENCV_XML = f"""<?xml version="1.0"?><opencv_storage>
<cameraMatrix type_id="opencv-matrix"><rows>3</rows><data>{" ".join(map(str, K))}</data></cameraMatrix>
<distCoeffs type_id="opencv-matrix"><rows>1</rows><data>{" ".join(map(str, BROWN))}</data></distCoeffs>
</opencv_storage>"""


def format_camera_info(k=K, p=None, **overrides):
    projection = np.column_stack([np.reshape(p or k, (3, 3)), np.zeros(3)]).ravel().tolist()
    roi = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
    message = {"header": {"frame_id": "camera"}, **SIZE, "distortion_model": "plumb_bob", "d": [0.0] * 5, "roi": roi}
    return yaml.dump(message | {"k": k, "p": projection, "r": np.eye(3).ravel().tolist()} | overrides) + "---\n"


# The file's name and content, and what differs from an undistorted camera with depth in millimetres.
CASES = {
    "flat": ("intrinsics.json", FLAT, {}),
    "size_beside_intrinsics": ("intrinsics.json", {"width": 320, "height": 240, "intrinsics": {"K": DOUBLE_K}}, {}),
    "open3d": ("intrinsic.json", OPEN3D, {}),
    "open3d_depth_scale": ("camera_intrinsic.json", OPEN3D | {"depth_scale": 4000.0}, {"scale": 4000}),
    "open3d_parameters": ("camera.json", {"extrinsic": np.eye(4).ravel().tolist(), "intrinsic": OPEN3D}, {}),
    "realsense": (
        "intrinsics.json",
        {"fx": FX, "fy": FY, "ppx": CX, "ppy": CY, "model": 4, "coeffs": BROWN, "depth_scale": 0.00025},
        {"brown": BROWN, "scale": 4000},
    ),
    "device_section": ("camera_color.json", {"intrinsics": FLAT, "depth": {"scale": 0.00025}}, {"scale": 4000}),
    "named_unit": (
        "cam_info.json",
        FLAT | {"depth_unit": "mm", "depth_scale": 0.25, "depth_disparity_shift": 0},
        {"scale": 4000},
    ),
    "vins": (
        "calibration/head_camera.yaml",
        yaml.dump({"projection_parameters": FLAT, "distortion_parameters": {"k1": -0.15, "p2": 0.01}}),
        {"brown": [-0.15, 0, 0, 0.01]},
    ),
    "zed": ("intrinsics (1).json", FLAT | {"disto": BROWN, "model": "ZED 2i"}, {"brown": BROWN}),
    "fisheye_flag": ("out_camera_data.json", FLAT | {"fisheye_model": 1, "dist_coeffs": FISHEYE}, {"fisheye": FISHEYE}),
    "undistorted": ("intrinsics.json", FLAT | {"D": BROWN, "undistorted": True}, {}),
    "crop": (
        "intrinsics.json",
        FLAT | {"cx": CX + 40, "width": 320, "height": 240, "crop": {"x": 40, "w": 160, "h": 120}},
        {},
    ),
    "height_first": ("intrinsics.json", {"K": DOUBLE_K, "ImageSize": [240, 320]}, {}),
    "color_and_depth_sensors": (
        "calibration.json",
        {"depth": {**FLAT, "fx": 90, "depth_units": 0.0001}, "color": {"intrinsics": FLAT}},
        {"scale": 10_000},
    ),
    "bop_scene": (
        "scene_camera.json",
        {"6": {"cam_K": RECTIFIED_K, "depth_scale": 1.0}, "7": {"cam_K": K, "depth_scale": 0.1}},
        {"scale": 10_000},
    ),
    "bop_camera": ("camera.json", {**FLAT, **SIZE, "depth_scale": 0.1}, {"scale": 10_000}),
    "replica": ("cam_params.json", {"camera": {**FLAT, "w": WIDTH, "h": HEIGHT, "scale": 6553.5}}, {"scale": 6553.5}),
    "orb_slam": (
        "camera.yaml",
        "".join(f"Camera.{key}: {value}\n" for key, value in FLAT.items()) + "DepthMapFactor: 5000",
        {"scale": 5000},
    ),
    "opencv_yaml": ("calibration.yml", OPENCV_YAML, {"brown": BROWN}),
    "opencv_xml": ("calib.xml", OPENCV_XML, {"brown": BROWN}),
    "ros_echo": ("camera_info.txt", format_camera_info() * 2, {}),
    "ros_utf16": ("camera_info.yaml", format_camera_info().encode("utf-16"), {}),
    "ros_driver": ("camera_info.yaml", format_camera_info(d=BROWN), {"brown": BROWN}),
    "ros_fisheye": (
        "camera_info.yaml",
        format_camera_info(d=FISHEYE, distortion_model="equidistant"),
        {"fisheye": FISHEYE},
    ),
    "ros_raw": ("ost.yaml", format_camera_info(p=RECTIFIED_K, d=BROWN, rectified=False), {"brown": BROWN}),
    "ros_rectified": ("ost.yaml", format_camera_info(k=RECTIFIED_K, p=K, d=BROWN, rectified=True), {}),
    "ros_binning_and_roi": (
        "camera_info.yaml",
        format_camera_info(
            k=np.add(DOUBLE_K, [0, 0, 100, 0, 0, 20, 0, 0, 0]).tolist(),
            width=640,
            height=480,
            binning_x=2,
            binning_y=2,
            roi={"x_offset": 100, "y_offset": 20, "width": 320, "height": 240},
        ),
        {},
    ),
    "kalibr": (
        "camchain-run1.yaml",
        f"cam0:\n  camera_model: pinhole\n  intrinsics: {[FX, FY, CX, CY]}\n  resolution: {[WIDTH, HEIGHT]}\n"
        f"  distortion_model: radtan\n  distortion_coeffs: {BROWN[:4]}\n",
        {"brown": BROWN[:4]},
    ),
    "colmap": ("sparse/0/cameras.txt", f"# ID\n1 PINHOLE {WIDTH} {HEIGHT} {FX} {FY} {CX + 0.5} {CY + 0.5}\n", {}),
    "colmap_fisheye": (
        "cameras.txt",
        f"1 OPENCV_FISHEYE {WIDTH} {HEIGHT} {FX} {FY} {CX + 0.5} {CY + 0.5} {' '.join(map(str, FISHEYE))}",
        {"fisheye": FISHEYE},
    ),
    "nerfstudio": (
        "transforms.json",
        {
            **{"camera_model": "OPENCV", "fl_x": 99, "fl_y": FY, "cx": CX, "cy": CY, "w": WIDTH, "h": HEIGHT},
            "k1": -0.2,
            "frames": [{"file_path": "images/other.png"}, {"file_path": "./000007_color.png", "fl_x": FX}],
        },
        {"brown": [-0.2, 0, 0, 0]},
    ),
    "scannet": ("intrinsic/intrinsic_color.txt", f"{FX} 0 {CX} 0\n0 {FY} {CY} 0\n0 0 1 0\n0 0 0 1\n", {}),
    "stray_scanner": ("camera_matrix.csv", f"{FX}, 0, {CX}\n0, {FY}, {CY}\n0, 0, 1", {}),
    "arkitscenes": ("000007.pincam", f"{WIDTH} {HEIGHT} {FX} {FY} {CX} {CY}", {}),
}


def write_case(directory, name, content, scale=1000):
    """Write a camera file and a frame of a slanted plane. Return the arguments of `matfuse cloud`, and the depth."""
    (directory / name).parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(content) if isinstance(content, dict) else content
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    values = np.rint(scale * (1.2 + np.add.outer(np.linspace(0, 0.06, HEIGHT), np.linspace(0, 0.12, WIDTH))))
    Image.fromarray(create_texture(0, (HEIGHT, WIDTH))).save(directory / "000007_color.png")
    Image.fromarray(values.astype(np.uint16)).save(directory / "000007_depth.png")
    images = directory / "000007_color.png", directory / "000007_depth.png"
    return ["cloud", *images, "-o", directory / "cloud.ply"], values / scale


@pytest.mark.parametrize("is_discovered", [False, True], ids=["argument", "discovered"])
@pytest.mark.parametrize("case", CASES)
def test_cloud_projects_back_onto_its_pixels(tmp_path, run_cli, case, is_discovered):
    name, content, truth = CASES[case]
    (tmp_path / "intrinsics.json").write_text(json.dumps(FLAT | {"fx": 200}))  # Further up, so it must not apply.
    arguments, depth = write_case(tmp_path / "capture", name, content, truth.get("scale", 1000))
    status, _, errors = run_cli(*arguments, *([] if is_discovered else ["--intrinsics", tmp_path / "capture" / name]))
    assert (status, errors) == (0, "")
    points = read_vertices(tmp_path / "capture/cloud.ply").astype(float)
    project = cv2.fisheye.projectPoints if "fisheye" in truth else cv2.projectPoints
    coefficients = np.array(truth.get("fisheye") or truth.get("brown") or [0.0] * 4, float)
    pixels = project(points[None], np.zeros(3), np.zeros(3), np.reshape(K, (3, 3)), coefficients)[0]
    np.testing.assert_allclose(
        pixels.reshape(HEIGHT, WIDTH, 2), np.dstack(np.indices((HEIGHT, WIDTH))[::-1]), atol=0.05
    )
    np.testing.assert_allclose(points[:, 2], depth.ravel(), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.yaml", format_camera_info(p=RECTIFIED_K, d=BROWN), "Add the key `rectified`"),
        ("c.yaml", format_camera_info(p=RECTIFIED_K), "Add the key `rectified`"),
        ("c.yaml", format_camera_info(d=BROWN, distortion_model="division"), "model 'division' is not supported"),
        ("c.yaml", format_camera_info(d=[0] * 12 + [0.1, 0]), "at most 12 finite distortion coefficients"),
        ("c.yaml", format_camera_info(d=[-30, 0, 0, 0]), "cannot be inverted"),
        (
            "c.yaml",
            "cam0: {camera_model: ds, intrinsics: [-0.2, 0.6, 150, 150, 80, 60]}",
            "model 'ds' is not supported",
        ),
        ("c.yaml", "cam0: {intrinsics: [150, 150, 80, 60]}\ncam1: {intrinsics: [90, 90, 80, 60]}", "different cameras"),
        ("c.yaml", "fx: 150\nfx: 160\nfy: 150\ncx: 80\ncy: 60", "duplicate key"),
        ("c.json", FLAT | {"lensDistortionLookupTable": [0, 0.1]}, "states a distortion"),
        ("c.json", FLAT | {"model": "division", "k1": 0.1}, "model 'division' is not supported"),
        ("c.json", FLAT | {"x_offset": 40}, "region of interest"),
        ("c.json", FLAT | {"k1": 0.1, "k4": 0.1}, "k4 without k5"),
        ("c.json", FLAT | {"width": 320}, "width and height must both be positive"),
        ("c.json", FLAT | {"width": 160, "height": 90}, "another aspect ratio"),
        ("c.json", FLAT | {"K": RECTIFIED_K}, "two values for 'fx'"),
        ("c.json", FLAT | {"depth_scale": 1e-9}, "implausible"),
        ("c.json", {"K": [FX, 9, CX, 0, FY, CY, 0, 0, 1]}, "the skew is 9"),
        ("c.json", {"K": DOUBLE_K}, "another resolution"),
        ("c.json", {"fx": 190, "fy": 190, "cx": 99.5, "cy": 74.5}, "another resolution"),
        ("c.json", '{"fx": 150, "fy": 150, "cx": 80}', "no cy"),
        ("c.json", '{"fx": 0, "fy": 150, "cx": 80, "cy": 60}', "positive"),
        ("c.json", '{"fx": 150, "fx": 160, "fy": 150, "cx": 80, "cy": 60}', "two values for 'fx'"),
        ("c.csv", "152,0,81\n0,#REF!,58\n0,0,1", "#REF!"),
        ("c.csv", "152,5;153,5;81;58", "fx and fy must be similar"),
        ("c.json", "", "cannot be read"),
        ("c.txt", "1 THIN_PRISM_FISHEYE 160 120 150 150 80 60 0 0 0 0 0 0 0 0", "THIN_PRISM_FISHEYE is not supported"),
    ],
)
def test_camera_that_cannot_be_applied_is_refused_with_file_and_cause(tmp_path, run_cli, name, content, cause):
    arguments, _ = write_case(tmp_path, name, content)
    status, _, errors = run_cli(*arguments, "--intrinsics", tmp_path / name)
    assert status == 1
    assert name in errors
    assert cause in errors
    assert not (tmp_path / "cloud.ply").exists()


def test_shared_camera_cases_pass(shared_data, tmp_path, monkeypatch, run_cli):
    def run_in_process(command, cwd, **_):
        monkeypatch.chdir(cwd)
        return subprocess.CompletedProcess(command, *run_cli(*command[1:]))

    monkeypatch.syspath_prepend(shared_data.parent / "cases")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    import camera_cases

    monkeypatch.setattr(camera_cases.subprocess, "run", run_in_process)
    assert camera_cases.CASES
    assert camera_cases.check_cases(camera_cases.CASES, tmp_path) == {}
