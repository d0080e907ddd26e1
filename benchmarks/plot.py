"""Draws the percentiles that `masks.py` passes on standard input into the file named as the argument."""

import json
import sys

import matplotlib.pyplot as plt

data = json.load(sys.stdin)
plt.rcParams["svg.fonttype"] = "none"
figure, panels = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for panel, kind, title in zip(panels, ("mask", "first mask"), ("Each mask", "New schema to first mask"), strict=True):
    for name, curves in data["curves"].items():
        panel.plot(
            list(map(str, data["percentiles"])), curves[kind], "o-", label=name, lw=3 if name == "structgen" else 1
        )
    panel.set(title=title, yscale="log", xlabel="percentile", ylabel="microseconds")
    panel.grid(alpha=0.3)
panels[0].legend()
figure.suptitle(f"The {data['schemas']} schemas that all of these engines pass; lower is faster")
figure.savefig(sys.argv[1], metadata={"Date": None})
