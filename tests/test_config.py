import json
import re

import pytest

from lesionprobe.config import load_schema, resolve_config
from lesionprobe.errors import InputError
from lesionprobe.layout import workflow_dir


def test_a_partial_section_keeps_the_other_defaults():
    config = resolve_config({"depth": {"k": 3}, "input": None})
    assert (config["depth"]["k"], config["depth"]["rank"], config["input"]["size"]) == (3, 64, 224)
    assert config["cohort"]["source"] == "phantom"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"seed": [1]}, "unknown key 'seed'. Did you mean 'seeds'?"),
        ({"cohort": {"phantom": {"colour": 1}}}, "unknown key 'cohort.phantom.colour'"),
        ({"cohort": {"source": "dicom"}}, "cohort.source: 'dicom' is not one of"),
        ({"cohort": {"source": "folder"}}, "cohort.path is missing"),
        ({"cohort": {"source": "folder", "path": "nowhere"}}, "'nowhere' is not a folder"),
        ({"cohort": {"path": "."}}, "cohort.source is 'phantom'"),
        ({"cohort": {"exclude": {7: "moved"}}}, "Put it in quotes"),
        ({"seeds": [1.0]}, "seeds.0: 1.0 is not of type 'integer'"),
        ({"input": {"window": [40, -600]}}, "input.window"),
        ({"backbones": ["dinov2-huge"]}, "'dinov2-huge': it is not built in"),
        ({"backbones": ["vit-base", "vit-base"]}, "twice"),
        ({"backbones": [{"name": "vit-base", "untrained": True}]}, "untrained cannot change"),
        ({"backbones": [{"name": "vit-base", "weights": "lost.pth"}]}, "'lost.pth' is not a file"),
        ({"backbones": [{"name": "../up", "architecture": "vit_tiny_patch16_224"}]}, "backbones.0.name"),
    ],
)
def test_a_mistake_names_itself(given, message):
    with pytest.raises(InputError) as raised:
        resolve_config(given)
    assert message in str(raised.value)


def test_the_docs_list_every_key_with_its_default():
    def keys(node, prefix):
        for name, entry in node.get("properties", {}).items():
            if "properties" not in entry:
                yield prefix + name, json.dumps(entry["default"]) if "default" in entry else ""
            yield from keys(entry, f"{prefix}{name}.")
            yield from keys(entry.get("items", {}), f"{prefix}{name}[].")

    page = (workflow_dir() / "docs/configuration.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `(\S+)` \| `?(.*?)`? \|", page, re.M)) == set(keys(load_schema(), ""))
