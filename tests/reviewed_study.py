"""Small studies without a mask, and `lesionprobe review` on them as a process of its own."""

import http.client
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import level_refiner
import nibabel
import numpy as np
from PIL import Image
from stains import stain
from workdir import TINY, Workdir

MARKUP = "<img src=x onerror=alert(1)>&amp;{{7*7}}"
DETECT = {"backbone": "tiny", "refiner": "level_refiner:Alike", "steps": 10}


def study_of(path, images, **cohort):
    cohort = {"source": "files", "path": "data", "images": images, **cohort}
    study = Workdir(path, {"cohort": cohort, "backbones": [TINY], "detect": DETECT})
    shutil.copy(level_refiner.__file__, path)
    (path / "data").mkdir()
    return study


def picture_study(path, names, **cohort):
    """Its `truth` has each patient's lesion."""
    study = study_of(path, "{patient}.png", **cohort)
    study.truth = {}
    for number, name in enumerate(names):
        picture, study.truth[name] = stain(number)
        Image.fromarray(picture).save(path / f"data/{name}.png")
    return study


def flipped_study(path):
    """Two volumes whose first axis runs to the patient's front, and whose second runs to their right.

    They are 96 mm wide and 72 mm deep. The ball lies 24 mm to the left of the middle and 12 mm in front of
    it, so upright it is at 3/4 of the width and 1/3 of the height. Its `truth` is in the file's own order.
    """
    study = study_of(path, "{patient}.nii.gz", modality="MR")
    affine = np.array([[0, 1, 0, -47.5], [1.5, 0, 0, -35.25], [0, 0, 4, -16], [0, 0, 0, 1]])
    places = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices((48, 96, 9)), 0, 3))
    study.truth = np.linalg.norm(places - (-24, 12, 0), axis=3) < 10.5
    for seed, name in enumerate("ab"):
        values = 300 + 600 * study.truth + np.random.default_rng(seed).normal(0, 20, study.truth.shape)
        nibabel.save(nibabel.Nifti1Image(values.astype(np.int16), affine), path / f"data/{name}.nii.gz")
    study.affine = affine
    return study


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


class Server:
    def __init__(self, study):
        command = [Path(sys.executable).with_name("lesionprobe"), "review", study.path, "--port", "0"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        said = ""
        while not (found := re.search(r"http://127.0.0.1:(\d+)/\?token=(\S+)", said)):
            line = self.process.stdout.readline()
            assert line, said
            said += line
        self.address, self.port, self.token = found[0], int(found[1]), found[2]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def ask(self, path, body=None, **headers):
        """The status and the text. The path goes as it is written, and a header of None is left out."""
        headers = {"X-Token": self.token} | {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        sent = body if body is None or isinstance(body, str) else json.dumps(body)
        connection.request(
            "GET" if body is None else "POST", path, sent, {k: v for k, v in headers.items() if v}
        )
        response = connection.getresponse()
        answer = response.status, response.read().decode()
        connection.close()
        return answer
