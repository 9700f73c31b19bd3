"""Where the workflow's own files are."""

from pathlib import Path


def workflow_dir() -> Path:
    """The folder of the Snakefile: inside the installed package, or the checkout of an editable install."""
    package = Path(__file__).resolve().parents[1]
    return package / "workflow" if (package / "workflow").is_dir() else package.parents[1]


def presets(*, downloads: bool = False) -> dict[str, Path]:
    """Those that run as they are, or with `downloads` those that need the path of the user's own copy."""
    paths = sorted((workflow_dir() / "configs").glob("*.yaml"))
    wanted = [path for path in paths if (b"path: your-download" in path.read_bytes()) == downloads]
    return {path.stem: path for path in wanted if path.stem != "schema"}
