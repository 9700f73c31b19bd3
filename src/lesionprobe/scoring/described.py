"""Which regions and controls the stores of `describe_slices` hold."""

from lesionprobe.files.shards import Shards

# A store that does not list its own is of the chest.
_CHEST_REGIONS = {"body": "body", "lung": "lung"}
_CHEST_CONTROLS = {"lung_fraction": "lung", "blob": "blob"}


def region_arrays(plain: Shards) -> dict[str, str]:
    """The array of each region that some slice has, widest first."""
    return _listed(plain, "regions", _CHEST_REGIONS)


def control_arrays(plain: Shards) -> dict[str, str]:
    """The array of each of the anatomy's controls that some slice has, in the anatomy's order."""
    return _listed(plain, "controls", _CHEST_CONTROLS)


def _listed(plain: Shards, attribute: str, default: dict[str, str]) -> dict[str, str]:
    # The fullest list goes first, since it knows the order of the most names.
    lists = sorted(plain.attributes(attribute, default), key=len, reverse=True)
    return {name: array for own in lists for name, array in own.items() if array in plain}
