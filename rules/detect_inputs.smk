# What the rules of detect.smk read.

from lesionprobe.detection import places

DETECT_BACKBONE = asdict(MODELS[config["detect"]["backbone"]])
DETECT_WEIGHTS = WEIGHTS / f"{config['detect']['backbone']}.safetensors"
DETECT_CODE = [ANATOMY_CODE, user_code(DETECT_BACKBONE["factory"])]
DETECTION_TABLES = ["detection", "froc", "detection_sizes", "detection_textures", "nodules"]
OUTLINE_TABLES = ["candidates", "candidate_series", "suggested", "taught"]
OUTLINE_RESULTS = [RESULTS / "detector", OUTLINES, *tables(*OUTLINE_TABLES)]
DETECT_RESULTS = [*OUTLINE_RESULTS, *tables(*DETECTION_TABLES, "label_curve")]
DETECT_FIGURES = ["fig9_detection", "fig13_label_curve"]
FIRST_PROBE = DETECTION / "first_probe"
PROBING = pick("detect", "seed", "scans", "planes", "folds", "views", "blocks", "pixel_mm")
OUTLINING = pick("detect", "seed", "folds", "rounds", "steps", "alarms")

READ = Batched(
    "read_series",
    [places.READING, places.COMPUTE],
    lambda work: 0.5 + work["megabytes"] / 2,
    start_seconds=8,
)
LEARNT_FROM = {"first": FIRST_PROBE, "images": IMAGES.receipts, "readings": READ.receipts}
DETECTED = Batched(
    "detect_series", [places.PROBABILITIES], lambda work: 0.05 + work["megabytes"] / 20, start_seconds=5
)
EXPORTED = Batched("export_candidates", [places.EXPORTS], lambda work: 0.2 + work["megabytes"] / 10)
JUDGED = Batched(
    "judge_series",
    [places.JUDGED],
    lambda work: 0.2 + work["megabytes"] / 4,
    start_seconds=8,
    manifests=("image", "mask"),
)


def detect_threads(wildcards):
    largest = max(work["megabytes"] for work in READ.members(wildcards).values())
    return min(1 + int(largest / 150), MOST_THREADS)
