"""Where the workflow's own files are."""

from pathlib import Path


def workflow_dir() -> Path:
    """The folder of the Snakefile: inside the installed package, or the checkout of an editable install."""
    package = Path(__file__).resolve().parents[1]
    return package / "workflow" if (package / "workflow").is_dir() else package.parents[1]


def presets() -> dict[str, Path]:
    paths = sorted((workflow_dir() / "configs").glob("*.yaml"))
    return {path.stem: path for path in paths if path.stem != "schema"}
