"""What a journal may ask of a figure. The Snakefile reads this, so matplotlib loads only when needed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from math import isfinite
from pathlib import Path

from lesionprobe.base.errors import InputError

FORMATS = ("png", "pdf", "svg", "tiff")
DEFAULT_FORMATS = ("png", "pdf")
_LEAST_WIDTH_MM, _LEAST_FONT_SIZE = 60, 5


@dataclass(frozen=True)
class FigureSettings:
    """The config's `figures`, less its formats. Raises InputError for a font or style that is not there.

    Attributes:
        width_mm: Of the saved figure. Its height follows from the panels.
        font: A family, or None for the style's.
        font_size: In points, or None for the style's.
        style: A matplotlib style's name, or the path of a .mplstyle file.
        title: Whether the title and the cohort are written above a figure.
        curves: The scorers and controls of the depth figure and of the FROC curve, or none for the usual.
        regions: Those that the depth study's figures show, or none for the widest and the narrowest.
        names: What to write in place of a backbone's, a scorer's or a region's name.

    Example:
        >>> FigureSettings(width_mm=85, font="DejaVu Serif").font
        'DejaVu Serif'
    """

    width_mm: float = 183
    font: str | None = None
    font_size: float | None = None
    style: str | None = None
    title: bool = True
    curves: Sequence[str] = ()
    regions: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for key, least in (("width_mm", _LEAST_WIDTH_MM), ("font_size", _LEAST_FONT_SIZE)):
            if (value := getattr(self, key)) is not None and not (isfinite(value) and value >= least):
                raise InputError(f"figures.{key}: {value} is not a number of at least {least}.")
        if self.style is not None:
            _check_style(self.style, named_font=self.font is not None)
        if self.font is not None:
            require_font([self.font], "figures.font")

    def style_text(self) -> str:
        """The content of the style's file, so that an edit to it redraws. Empty for a built-in style."""
        file = Path(self.style or "").expanduser()
        return file.read_text(encoding="utf-8") if file.is_file() else ""


def picture_suffixes(formats: Sequence[str]) -> list[str]:
    """PNG comes first and always, because the report shows it.

    Example:
        >>> picture_suffixes(["svg"])
        ['png', 'svg']
    """
    if unknown := [name for name in formats if name not in FORMATS]:
        raise InputError(f"figures.formats: {unknown[0]!r} is not one of {', '.join(FORMATS)}.")
    return list(dict.fromkeys(["png", *formats]))


def require_font(families: list[str], key: str) -> None:
    """Raises InputError, in the name of the config's `key`, unless one of the `families` is installed."""
    from matplotlib import font_manager

    manager, wanted = font_manager.fontManager, font_manager.FontProperties(family=families)
    with suppress(ValueError):
        manager.findfont(wanted, fallback_to_default=False)
        return
    # matplotlib's list is cached, and lacks the fonts that were installed since.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):
            manager.addfont(path)
    try:
        manager.findfont(wanted, fallback_to_default=False)
    except ValueError:
        close = get_close_matches(families[0], sorted(manager.get_font_names()), 1, 0)[0]
        raise InputError(
            f"{key}: the font {', '.join(families)!r} is not installed. Install it, or set figures.font to "
            f"one that is, such as {close!r}."
        ) from None


def _check_style(style: str, named_font: bool) -> None:
    import matplotlib as mpl
    import matplotlib.style

    path, names = Path(style).expanduser(), ["default", *matplotlib.style.available]
    if style not in names:
        if not path.is_file():
            raise InputError(
                f"figures.style: {style!r} is not a file (looked from {Path.cwd()}), nor one of matplotlib's "
                f"styles: {', '.join(names)}."
            )
        try:
            # matplotlib would pass over a wrong key or value.
            for line in path.read_text(encoding="utf-8").splitlines():
                if (key := line.partition("#")[0].partition(":")[0].strip()) and key not in mpl.rcParams:
                    raise ValueError(f"{key!r} is not a setting of matplotlib")
            mpl.rc_params_from_file(path, fail_on_error=True, use_default_template=False)
        except ValueError as error:
            raise InputError(f"figures.style: cannot use {style}: {error}") from error
    if not named_font:
        with matplotlib.style.context(str(path), after_reset=True):
            require_font(mpl.rcParams["font.family"], "figures.style")
