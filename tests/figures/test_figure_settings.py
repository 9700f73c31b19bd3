import re
import xml.etree.ElementTree as ET

import matplotlib as mpl
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from PIL import Image

from lesionprobe.base.errors import InputError
from lesionprobe.figures import theme
from lesionprobe.figures.heat_maps import best_block
from lesionprobe.figures.settings import FigureSettings, picture_suffixes
from lesionprobe.project.config import resolve_config

TEXT = "$a_1$ <b> & 5%"


def small(outputs, **settings):
    with theme.themed(outputs, "Title", "cohort", FigureSettings(**settings)) as page:
        ((axes,),) = page.grid([TEXT], 1, (30, 20))
        axes.plot([0, 1], **theme.scorer_style("knn"))
        axes.set_xlabel("block")
    return page


@pytest.fixture
def style(tmp_path):
    def write(text):
        (tmp_path / "own.mplstyle").write_text(text)
        return str(tmp_path / "own.mplstyle")

    return write


def test_each_format_has_the_width_and_keeps_text_whatever_the_style_says(tmp_path, style):
    against = (
        "savefig.bbox: tight\nsvg.fonttype: path\npdf.fonttype: 3\ntext.usetex: True\ntext.parse_math: True"
    )
    png, tiff, pdf, svg = paths = [tmp_path / f"one.{end}" for end in ("png", "tiff", "pdf", "svg")]
    small(paths, width_mm=85, font="DejaVu Serif", style=style(against))
    for path in (png, tiff):
        with Image.open(path) as picture:
            assert 25.4 * picture.width / float(picture.info["dpi"][0]) == pytest.approx(85, abs=0.01)
    content = pdf.read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", content)[1]) * 25.4 / 72 == pytest.approx(85)
    assert b"/FontFile2" in content and b"/ToUnicode" in content and b"/Type3" not in content
    assert b"DejaVuSerif" in content and b"DejaVuSans" not in content
    root = ET.parse(svg).getroot()
    assert float(root.get("width").removesuffix("pt")) * 25.4 / 72 == pytest.approx(85)
    assert {TEXT, "block"} <= {text.text for text in root.iter("{http://www.w3.org/2000/svg}text")}


def test_a_style_goes_over_our_look_and_the_settings_over_the_style(style):
    own = style("font.size: 10\nfont.family: DejaVu Serif\naxes.prop_cycle: cycler(color=['112233'])")
    before = dict(mpl.rcParams)
    axes = small([], style=own).axes[0]
    assert (axes.xaxis.label.get_size(), axes.xaxis.label.get_family()) == (9, ["DejaVu Serif"])
    assert to_hex(axes.lines[0].get_color()) == "#112233"
    axes = small([], style="ggplot", font_size=7, font="DejaVu Sans Mono").axes[0]
    assert (axes.xaxis.label.get_size(), axes.xaxis.label.get_family()) == (6, ["DejaVu Sans Mono"])
    assert to_hex(axes.get_facecolor()) == "#e5e5e5"
    assert dict(mpl.rcParams) == before


def test_an_edit_to_the_style_file_shows_in_what_the_rules_watch(style):
    texts = ["lines.linewidth: 2", "lines.linewidth: 3"]
    assert [FigureSettings(style=style(text)).style_text() for text in texts] == texts


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"font": "DejaVu Sanz"}, "figures.font: .*not installed.*'DejaVu Sans'"),
        ({"style": "ggplto"}, "figures.style: 'ggplto' is not a file .*ggplot"),
        ({"width_mm": 3.3}, "figures.width_mm"),
        ({"width_mm": 60, "font_size": 40}, "no room"),
    ],
)
def test_a_wrong_setting_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        small([], **settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("font.family: No Such Font", "No Such Font' is not installed"),
        ("font.sise: 7", "'font.sise' is not a setting"),
        ("font.size: big", "cannot use"),
    ],
)
def test_a_wrong_style_file_is_refused(style, text, message):
    with pytest.raises(InputError, match=message):
        FigureSettings(style=style(text))


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"figures\.formats.*'docx' is not one of"):
        resolve_config({"figures": {"formats": ["docx"]}})
    with pytest.raises(InputError, match="'docx' is not one of"):
        picture_suffixes(["docx"])
    with pytest.raises(InputError, match=r"one\.docx does not end in"):
        small([tmp_path / "one.docx"])


def test_the_defaults_are_the_schemas():
    given = resolve_config({})["figures"]
    assert picture_suffixes(given.pop("formats")) == ["png", "pdf"]
    assert FigureSettings(**given) == FigureSettings(curves=[], regions=[])


def test_the_best_block_is_that_of_the_scorer_over_all_patches():
    rows = [
        ("a", "knn", "lung", 2),
        ("a", "residual", "all", 5),
        ("a", "knn", "all", 10),
        ("b", "knn", "all", None),
    ]
    curves = pd.DataFrame(rows, columns=["backbone", "scorer", "region", "peak_block"]).assign(
        split="crossfit"
    )
    assert [best_block(curves, name, "knn") for name in "ab"] == [10, None]
