"""RTK's FDK, for reconstruction.py to run in an environment that has itk-rtk. It imports nothing of tomobench.

    python rtk_fdk.py PROJECTIONS.npy OUT.npy SAD SDD PITCH VOXEL Z Y X

The views are spread evenly over a turn. The seconds spent filtering and backprojecting go to OUT.seconds.
"""

import sys
import time
from pathlib import Path

import itk
import numpy as np
from itk import RTK as rtk

projections, out = np.load(sys.argv[1]), Path(sys.argv[2])
sad_mm, sdd_mm, pitch_mm, voxel_mm = map(float, sys.argv[3:7])
depth, height, width = map(int, sys.argv[7:10])
views, rows, columns = projections.shape

geometry = rtk.ThreeDCircularProjectionGeometry.New()
for view in range(views):
    geometry.AddProjection(sad_mm, sdd_mm, view * 360 / views)
stack = itk.image_view_from_array(projections)
stack.SetSpacing([pitch_mm, pitch_mm, 1.0])
stack.SetOrigin([-(columns - 1) / 2 * pitch_mm, -(rows - 1) / 2 * pitch_mm, 0.0])
# RTK turns about its y axis: its (x, y, z) is our (x, z, -y).
volume = itk.image_view_from_array(np.zeros((height, depth, width), np.float32))
volume.SetSpacing([voxel_mm] * 3)
volume.SetOrigin([-(side - 1) / 2 * voxel_mm for side in (width, depth, height)])

fdk = rtk.FDKConeBeamReconstructionFilter[type(volume)].New()
fdk.SetInput(0, volume)
fdk.SetInput(1, stack)
fdk.SetGeometry(geometry)
start = time.perf_counter()
fdk.Update()
out.with_suffix(".seconds").write_text(str(time.perf_counter() - start))
np.save(out, itk.array_view_from_image(fdk.GetOutput())[::-1].transpose(1, 0, 2))
