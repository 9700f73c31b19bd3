import json
import re

import pytest
from snakemake.cli import parse_config

from lesionprobe.base.errors import InputError
from lesionprobe.project.config import load_schema, resolve_config
from lesionprobe.project.layout import workflow_dir


def test_a_partial_section_keeps_the_other_defaults():
    config = resolve_config({"depth": {"k": 3}, "input": None})
    assert (config["depth"]["k"], config["depth"]["rank"], config["input"]["size"]) == (3, 64, 224)
    assert config["cohort"]["source"] == "phantom"


def test_values_from_the_command_line_equal_those_from_a_file():
    own = {"name": "mine", "architecture": "vit_tiny_patch16_224", "mean": [0.4, 0.5, 0.6]}
    every_default = resolve_config({"backbones": [own]})
    typed = parse_config([f"{key}={json.dumps(value)}" for key, value in every_default.items()])
    assert typed["seeds"] == ["0"]  # as Snakemake hands them over
    assert json.dumps(resolve_config(typed)) == json.dumps(every_default)


def test_model_args_from_the_command_line_keep_their_types():
    args = {"depth": 4, "qkv_bias": False, "img_size": [64, 64], "act_layer": "gelu", "more": {"p": 0.5}}
    args["init_values"] = None
    own = {"name": "mine", "architecture": "vit_tiny_patch16_224", "model_args": args}
    config = resolve_config(parse_config([f"backbones={json.dumps([own])}"]))
    assert json.dumps(config["backbones"][0]["model_args"]) == json.dumps(args)


def test_text_becomes_a_number_only_where_no_text_is_allowed():
    config = resolve_config(
        {
            "depth": {"min_overlap": "1e-3"},
            "compute": {"keep_embeddings": "False"},
            "cohort": {"idc": {"patients": ["7"], "description": "1"}},
        }
    )
    assert (config["depth"]["min_overlap"], config["compute"]["keep_embeddings"]) == (0.001, False)
    assert (config["cohort"]["idc"]["patients"], config["cohort"]["idc"]["description"]) == (["7"], "1")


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
        ({"depth": {"k": "ten"}}, "depth.k: 'ten' is not of type 'integer'"),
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
