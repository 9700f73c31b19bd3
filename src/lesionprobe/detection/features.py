"""A frozen backbone's tokens for those patches of a plane that the detector looks at."""

from collections.abc import Sequence
from pathlib import Path

import torch

from lesionprobe.detection.planes import Plane, canvas_patches
from lesionprobe.detection.settings import PlaneSettings
from lesionprobe.encoders.catalog import DEFAULT_PATCH, Backbone
from lesionprobe.encoders.frozen import FrozenEncoder
from lesionprobe.encoders.prepared import open_network


class LungEncoder(FrozenEncoder):
    """On the detector's canvas, whose patches have `patch` pixels a side: the model's own, or else 16."""

    def __init__(
        self,
        backbone: Backbone,
        weights: str | Path,
        settings: PlaneSettings,
        device: str = "auto",
        precision: str = "auto",
    ) -> None:
        network = open_network(backbone, weights)
        self.patch = network.patch or DEFAULT_PATCH
        grid = canvas_patches(settings, self.patch)
        super().__init__(backbone, network, grid, device, precision, size=grid * self.patch)

    def tokens(self, plane: Plane, blocks: Sequence[int]) -> torch.Tensor:
        """float16 (patches, blocks, width), each normalised, for `blocks` that count from 1.

        A model that runs whole also sees the plane's canvas around the patches, or black if it has none.
        """
        side = self.grid * self.patch
        picture = torch.zeros(3, side, side) if plane.canvas is None else plane.canvas / 255
        by_place = picture.view(3, self.grid, self.patch, self.grid, self.patch).permute(1, 3, 0, 2, 4)
        by_place[plane.places // self.grid, plane.places % self.grid] = plane.patches.float()
        return self.tokens_at(picture, plane.places, blocks)
