"""The README's picture: the outlines of patients drawn at random from a finished `outline` run."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lesionprobe import Results
from lesionprobe.base.colours import FOUND_OUTLINE, TRUE_OUTLINE
from lesionprobe.base.hashing import shuffled
from lesionprobe.detection.prediction import open_prediction
from lesionprobe.evaluation.detector.outline_dice import overlap
from lesionprobe.files.tables import read_table
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.masks import open_mask
from lesionprobe.imaging.pictures import shown_picture
from lesionprobe.imaging.view import View

COUNT, SIZE = 6, 320


def main(results: Path, output: Path) -> None:
    series = (
        read_table(results / "tables/candidate_series.tsv")
        .query("status == 'ok'")
        .set_index("patient")
        .series
    )
    study = Results(results)
    figure = Figure((2 * COUNT, 2.35), layout="constrained")
    # The design was guided by patients from the other end of this order.
    for axes, patient in zip(figure.subplots(1, COUNT), shuffled(series.index, "design")[::-1], strict=False):
        image = open_image(study.store(series[patient], "image"))
        truth = open_mask(study.store(series[patient], "mask"), image).lesion_voxels()
        found = open_prediction(study.store(series[patient], "probabilities"), image)
        outline, index = found.outline, int(truth.sum(axis=(1, 2)).argmax())
        axes.imshow(shown_picture(image, index, SIZE, found.limits).clip(0, 1), cmap="gray")
        for voxels, colour in ((truth, TRUE_OUTLINE), (outline, FOUND_OUTLINE)):
            axes.contour(
                View.of(image.grid).picture(voxels[index], SIZE),
                [0.5],
                colors=[np.divide(colour, 255)],
                linewidths=1.2,
            )
        common, size = overlap(outline, truth)
        axes.set(title=f"Dice {2 * common / np.maximum(size + truth.sum(), 1):.2f}", xticks=[], yticks=[])
    figure.savefig(output, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    main(options.workdir / "results", options.output)
