"""Writes opencv_points.csv: plate points as OpenCV projects them through an oblique camera, with and without a lens."""

from pathlib import Path

import cv2
import numpy as np

plate = np.array([(x, y, 0) for y in np.linspace(10, 240, 9) for x in np.linspace(10, 240, 9)])
camera = np.array([[2600, 0, 1010], [0, 2600, 985], [0, 0, 1.0]])
rotation = np.array([2.85, 0.1, 0.15])
translation = np.array([10, -5, 400]) - cv2.Rodrigues(rotation)[0] @ (125, 125, 0)
pixels = [
    cv2.projectPoints(plate, rotation, translation, camera, np.array([k1, k2, 0, 0]))[0][:, 0]
    for k1, k2 in ((0.0, 0.0), (-0.18, 0.06))
]
header = "plate_x,plate_y,pinhole_x,pinhole_y,distorted_x,distorted_y"
np.savetxt(
    Path(__file__).with_suffix(".csv"), np.hstack([plate[:, :2], *pixels]), "%.3f", ",", header=header, comments=""
)
