"""The folders that a run writes, relative to its working directory. `results/README.md` describes them."""


class Folder(str):
    """A path that stays text when joined, so that it can hold Snakemake's wildcards.

    >>> LOGS / "embed/{shard}.log"
    'results/logs/embed/{shard}.log'
    """

    def __truediv__(self, rest: str) -> str:
        return f"{self}/{rest}"


LABELS = Folder("labels")  # A user's corrections, which a run only reads.
RESULTS = Folder("results")
BANKS = Folder(RESULTS / "banks")
CANDIDATES = Folder(RESULTS / "candidates")
DETECTION = Folder(RESULTS / "detection")
EMBEDDINGS = Folder(RESULTS / "embeddings")
FORECASTS = Folder(RESULTS / "forecast")
IMPLANTS = Folder(RESULTS / "implants")
LOGS = Folder(RESULTS / "logs")
MANIFESTS = Folder(RESULTS / "manifests")
OUTLINES = Folder(RESULTS / "outlines")
OVERLAYS = Folder(RESULTS / "overlays")
PARTS = Folder(RESULTS / "parts")
PROVENANCE = Folder(RESULTS / "provenance")
REPORTS = Folder(RESULTS / "reports")
REVIEW = Folder(RESULTS / "review")  # Drafts and features of `lesionprobe review`. No rule reads it.
SAMPLES = Folder(RESULTS / "samples")
SCORES = Folder(RESULTS / "scores")
STORES = Folder(RESULTS / "stores")
TABLES = Folder(RESULTS / "tables")
WEIGHTS = Folder(RESULTS / "weights")

# The folder of each step's batch, and what it holds for a series. See `batches.py`.
IMAGES, IMAGE = STORES / "images/{batch}", "image.zarr"
MASKS, MASK, OVERLAY = STORES / "masks/{batch}", "mask.zarr", "overlay.png"
FEATURES, FEATURE = DETECTION / "features/{batch}", "features.zarr"
PREDICTIONS, PREDICTION = DETECTION / "probabilities/{batch}", "probabilities.zarr"
EXPORTS = DETECTION / "exports/{batch}"
EVALUATIONS, EVALUATION = DETECTION / "evaluations/{batch}", "evaluation.zarr"
OF_SERIES = {"image": IMAGES, "mask": MASKS, "probabilities": PREDICTIONS}
RECORDS = "records.json"

# What the two scans plan, and the name of the empty file beside a plan that jobs wait for.
PLAN, VISITS_PLAN, DONE = MANIFESTS / "batches.json", FORECASTS / "patients.json", "done"
