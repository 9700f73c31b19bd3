# What the rules of detect.smk read.

from lesionprobe.files.paths import LABELS
from lesionprobe.project.config import detector_backbones

DETECT_BACKBONES = {name: asdict(backbone) for name, backbone in detector_backbones(config).items()}
DETECT_WEIGHTS = expand(WEIGHTS / "{model}.safetensors", model=DETECT_BACKBONES)
DETECT_CODE = [ANATOMY_CODE, *(user_code(entry["factory"]) for entry in DETECT_BACKBONES.values())]
REFINER, REFINER_CODE = DETECTION / "refiner.safetensors", user_code(config["detect"]["refiner"])
DETECT_PLAN, HEADS = DETECTION / "plan.json", DETECTION / "heads.safetensors"
# Told to learn from nobody, and with nothing in `labels/`, no job before the outlines has a mask as input.
MAY_LEARN = config["detect"]["labelled"] or os.path.isdir(LABELS)
KNOWN_MASKS = {**batches(masks=MASKS), "slices": COHORT["slices"]} if MAY_LEARN else {}
DETECTION_TABLES = ["detection", "froc", "detection_sizes", "detection_textures", "nodules"]
OUTLINE_TABLES = ["candidates", "candidate_series", "suggested", "taught", "measurements"]
OUTLINE_RESULTS = [COHORT["summary"], RESULTS / "detector", OUTLINES, CANDIDATES, *tables(*OUTLINE_TABLES)]
DETECT_RESULTS = [*OUTLINE_RESULTS, *tables(*DETECTION_TABLES, "label_curve")]
DETECT_FIGURES = ["fig9_detection", "fig13_label_curve"]
EXAMPLES = RESULTS / "examples"
FIRST_PROBE = DETECTION / "first_probe"
CONTROLS = DETECTION / "controls"
FIRST_STAGE = pick("detect", "seed", "scans", "planes", "folds", "views", "blocks", "pixel_mm", "crops")
SECOND_STAGE = pick("detect", "seed", "folds", "rounds", "steps", "alarms")
EXTRACT_COMPUTE = PROVENANCE / "jobs/detect/{batch}.json"


def detect_threads(wildcards, input):
    return min(1 + int(largest_image_mb(input) / 150), MOST_THREADS)


def detect_plan():
    """Until the checkpoint has run, that of a cohort without labels, so that a dry run gets further."""
    try:
        return plan_of("plan_detector")
    except IncompleteCheckpointException:
        features = {"backbone": next(iter(DETECT_BACKBONES))}
        return {"labelled": [], "delivered": False, "refiner": "none", "features": features}


def chosen_backbone(wildcards):
    return detect_plan()["features"]["backbone"]


def refiner_weights(wildcards):
    return {"refiner": REFINER} if detect_plan()["refiner"] == "sam2" else {}


def network_teachers(wildcards):
    return detect_plan()["labelled"] if detect_plan().get("teaches_networks") else []


def network_masks(wildcards):
    if not network_teachers(wildcards):
        return {}
    return {"masks": KNOWN_MASKS["masks"](wildcards), "slices": COHORT["slices"]}


def held_out_heads(wildcards):
    return {"heads": HEADS} if detect_plan()["labelled"] else {}


def for_the_labelled(wildcards):
    """Their masks, which come back as they were given, or in an evaluation the heads that have not seen them."""
    if not detect_plan()["delivered"]:
        return held_out_heads(wildcards)
    masks = {"masks": MASKS.format(**wildcards), "slices": COHORT["slices"]}
    return masks if detect_plan()["labelled"] else {}
