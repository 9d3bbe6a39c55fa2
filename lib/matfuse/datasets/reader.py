"""Read frames from files, with the camera and the depth units that apply to each."""

from dataclasses import dataclass, field
from pathlib import Path

from matfuse.datasets.cameras import CameraFinder
from matfuse.errors import MatfuseError
from matfuse.io.cameras.reader import CameraFile
from matfuse.io.depth import DepthUnits
from matfuse.io.frames import read_frame
from matfuse.structures.camera import Camera
from matfuse.structures.frame import Frame


@dataclass(frozen=True)
class FrameReader:
    """`camera_file` applies to every frame. Without it, each frame takes the nearest camera file up the tree."""

    camera_file: CameraFile | None = None
    units: DepthUnits = field(default_factory=DepthUnits)
    _finder: CameraFinder = field(default_factory=CameraFinder)

    def find_camera(self, color: Path, depth: Path) -> Camera | None:
        if self.camera_file:
            return self.camera_file.select_camera(color, depth)
        return self._finder.find_camera(color, depth)

    def read_frame(self, color: Path, depth: Path) -> Frame:
        if (camera := self.find_camera(color, depth)) is None:
            raise MatfuseError(
                f"{color} has no camera intrinsics. Give --intrinsics FILE, --intrinsics fx,fy,cx,cy or --fov DEGREES."
            )
        return read_frame(color, depth, camera, self.units)
