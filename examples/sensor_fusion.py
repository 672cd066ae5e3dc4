"""Fuse three sensors in an evidence tree, and discount the one that disagrees in fog."""

import dstheory as ds

frame = ds.Frame(["car", "bus", "bicycle"])
radar = ds.MassFunction(frame, {("car", "bus"): 0.8, ...: 0.2})
lidar = ds.MassFunction(frame, {"car": 0.6, ("car", "bus"): 0.2, ...: 0.2})
camera = ds.MassFunction(frame, {"bicycle": 0.9, ...: 0.1})

ranging = ds.EvidenceTree({"radar": radar, "lidar": lidar})
for weather, doubt in [("clear", 0.0), ("fog", 0.7)]:
    tree = ds.EvidenceTree({"ranging": ranging, "camera": ds.EvidenceTree(camera, discount=doubt)}, name=weather)
    print(tree)
    print(f"car: belief {tree.mass.belief('car'):.2f}, plausibility {tree.mass.plausibility('car'):.2f}\n")
