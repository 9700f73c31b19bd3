"""Which files are volumes, and which further files they need. It is quick to import, and reads no voxels."""

import re
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.geometry import MAX_SLICES

NIFTI_ENDINGS = (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img", ".img.gz")
NRRD_ENDINGS = (".nrrd", ".nhdr")
METAIMAGE_ENDINGS = (".mha", ".mhd")
ENDINGS = NIFTI_ENDINGS + NRRD_ENDINGS + METAIMAGE_ENDINGS

_LONGEST_HEADER = 1 << 22
_PAIR = re.compile(r"\.(hdr|img)(\.gz)?$", re.IGNORECASE)


def has_ending(path: Path, endings: tuple[str, ...] = ENDINGS) -> bool:
    return path.name.lower().endswith(endings)


def is_volume(path: Path) -> bool:
    """By its name. An `.img` counts only beside its header, since some scanners name DICOM files so."""
    return companions(path)[0].is_file() if has_ending(path, (".img", ".img.gz")) else has_ending(path)


def companions(path: Path) -> list[Path]:
    """The further files that reading `path` needs, in or below its folder, whether they exist or not.

    It never raises: a header that cannot be read has none, and is refused when its image is read.

    Example:
        >>> [other.name for other in companions(Path("scan.hdr"))]
        ['scan.img']
    """
    if match := _PAIR.search(path.name):
        other = "img" if match[1].lower() == "hdr" else "hdr"
        other = other.upper() if match[1].isupper() else other
        zipped = (match[2], "") if match[2] else ("", ".gz")
        choices = [path.with_name(f"{path.name[: match.start()]}.{other}{ending}") for ending in zipped]
        return [next((choice for choice in choices if choice.exists()), choices[0])]
    if not has_ending(path, NRRD_ENDINGS + METAIMAGE_ENDINGS) or not path.is_file():
        return []
    try:
        return TextHeader(path).data_files
    except (InputError, OSError):
        return []


class TextHeader:
    """The header of a NRRD or MetaImage file, for what SimpleITK does not tell of it.

    Attributes:
        fields: the values by name, in lower case and without spaces. A NRRD's free `key:=value` pairs are
            in `pairs`, as written.
        length: its bytes, after which the voxels begin if there are no `data_files`.
    """

    def __init__(self, path: Path) -> None:
        nrrd = has_ending(path, NRRD_ENDINGS)
        self.fields: dict[str, str] = {}
        self.pairs: dict[str, str] = {}
        names: list[str] = []
        with path.open("rb") as file:
            while file.tell() < _LONGEST_HEADER and (raw := file.readline(_LONGEST_HEADER)):
                line = raw.decode(errors="replace").strip()
                if nrrd and not line:
                    break
                key, mark, value = (*re.split("(:=|:)" if nrrd else "([=:])", line, maxsplit=1), "", "")[:3]
                if mark == ":=":
                    self.pairs[key] = value
                    continue
                key, value = key.lower().replace(" ", ""), value.strip()
                self.fields[key] = value
                if key == ("datafile" if nrrd else "elementdatafile"):
                    listed = value.split()[:1] == ["LIST"]
                    names = _listed(file.read(_LONGEST_HEADER)) if listed else _numbered(value)
                    if listed or not nrrd:
                        break
            self.length = file.tell()
        for name in names:
            if Path(name).is_absolute() or ".." in Path(name).parts or "\0" in name:
                raise InputError(f"its data file {name!r} is outside its folder. Put it beside the header")
        self.data_files = [path.parent / name for name in names]


def _listed(text: bytes) -> list[str]:
    return [line.strip() for line in text.decode(errors="replace").splitlines() if line.strip()][:MAX_SLICES]


def _numbered(value: str) -> list[str]:
    """One name, or those of a pattern such as `slice%03d.raw 1 40 1`."""
    if match := re.fullmatch(
        r"([^%]*%\d{0,2}d[^%\s]*) +(\d{1,9}) +(\d{1,9}) +(-?[1-9]\d{0,8})( +\d)?", value
    ):
        first, last, step = map(int, match.group(2, 3, 4))
        return [match[1] % n for n in range(first, last + (1 if step > 0 else -1), step)[:MAX_SLICES]]
    return [] if value.upper() in ("LOCAL", "") else [value]
