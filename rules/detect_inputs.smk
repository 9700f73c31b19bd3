# What the rules of detect.smk read.

from lesionprobe.detection import places

DETECT_BACKBONE = asdict(MODELS[config["detect"]["backbone"]])
DETECT_WEIGHTS = WEIGHTS / f"{config['detect']['backbone']}.safetensors"
DETECT_CODE = [ANATOMY_CODE, user_code(DETECT_BACKBONE["factory"])]
DETECTION_TABLES = ["detection", "froc", "detection_sizes", "nodules"]
DETECT_RESULTS = [RESULTS / "detector", *tables("candidates", "candidate_series", *DETECTION_TABLES)]

DETECTED = Batched(
    "detect_series",
    [places.PROBABILITIES, places.COMPUTE],
    lambda work: 0.5 + work["megabytes"] / 2,
    start_seconds=8,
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
    largest = max(work["megabytes"] for work in DETECTED.members(wildcards).values())
    return min(1 + int(largest / 150), MOST_THREADS)
