"""Two usual ways to outline lesions from a few examples, for `outlines.py`."""

from collections.abc import Sequence

import numpy as np
import timm
import torch
from torch import nn
from torch.nn import functional

from lesionprobe.detection.features import Features
from lesionprobe.detection.postprocessing.outlines import Thresholds, outline_on
from lesionprobe.detection.probe.planes import CELLS
from lesionprobe.detection.refiner.protocol import Prompt, Refiner
from lesionprobe.detection.refiner.windows import Squares, Window
from lesionprobe.imaging.images import Image
from lesionprobe.supervision.labelled_series import Outlined

UNET_PX, UNET_STEPS, UNET_BATCH = 192, 600, 4
WHOLE = Window(0, 0, 1)


class UNet(nn.Module):
    """On a ResNet-18 from ImageNet, trained with mirrors, zooms, shifts and gamma. It drops weak parts."""

    def __init__(self, examples: Sequence[Outlined], seed: int) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self.down = timm.create_model(
            "resnet18.a1_in1k", pretrained=True, features_only=True, out_indices=range(4)
        )
        self.up = nn.ModuleList(
            nn.Sequential(nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU())
            for before, after in ((256 + 128, 64), (64 + 64, 32), (32 + 64, 16))
        )
        self.last = nn.Conv2d(16, 1, 3, padding=1)
        self.to(memory_format=torch.channels_last)._fit(examples)
        self.eval().requires_grad_(False)

    def __call__(self, features: Features, squares: Squares, image: Image) -> np.ndarray:
        values = torch.cat([self._logits(_picture(squares, row)[None]) for row in range(len(features))])
        return outline_on(image, values[:, 0].sigmoid().numpy(), Thresholds(0.5, keep=0.5))

    def _logits(self, pictures: torch.Tensor) -> torch.Tensor:
        *levels, hidden = self.down(((pictures - 0.45) / 0.226).contiguous(memory_format=torch.channels_last))
        for block in self.up:
            hidden = block(torch.cat([functional.interpolate(hidden, scale_factor=2), levels.pop()], 1))
        return functional.interpolate(self.last(hidden), UNET_PX, mode="bilinear")

    def _fit(self, examples: Sequence[Outlined]) -> None:
        pairs = [
            torch.cat(
                [
                    _picture(squares, row),
                    torch.from_numpy(WHOLE.cut(own.features.to_maps(target[None]), UNET_PX)),
                ]
            )
            for own, squares in examples
            for row, target in enumerate(own.target)
        ]
        both = torch.stack(pairs)
        lesion = both[:, 3].amax(dim=(1, 2)) > 0.5
        chances = torch.where(lesion, 0.6 / lesion.sum(), 0.4 / (~lesion).sum())
        groups = [
            {"params": self.down.parameters()},
            {"params": [*self.up.parameters(), *self.last.parameters()]},
        ]
        optimiser = torch.optim.AdamW(groups, fused=True)
        for step in range(UNET_STEPS):
            for group, rate in zip(optimiser.param_groups, (3e-4, 5e-3), strict=True):
                group["lr"] = rate * min((step + 1) / 10, 1 - step / UNET_STEPS)
            moves = torch.eye(2, 3) + 0.12 * torch.randn(UNET_BATCH, 2, 3)
            moves[::2, 0] *= -1
            batch = both[torch.multinomial(chances, UNET_BATCH, replacement=True)]
            batch = functional.grid_sample(
                batch, functional.affine_grid(moves, batch.shape, False), align_corners=False
            )
            logits, target = (
                self._logits(batch[:, :3] ** (0.25 * torch.randn(UNET_BATCH, 1, 1, 1)).exp()),
                batch[:, 3:],
            )
            dice = (2 * (logits.sigmoid() * target).sum() + 1) / ((logits.sigmoid() + target).sum() + 1)
            optimiser.zero_grad()
            (functional.binary_cross_entropy_with_logits(logits, target) + 1 - dice).backward()
            optimiser.step()


class NearestTokens:
    """SAM, prompted by the patches that are nearer to the examples' lesion tokens than to their other ones.

    The prompt is the box of the best such region with its best patch, and SAM's surest outline is taken. A
    picture always gets one. In a volume, the slices that the best region reaches do.
    """

    def __init__(self, examples: Sequence[Outlined], refiner: Refiner) -> None:
        tokens = torch.cat([own.features.tokens[own.features.seen] for own, _ in examples])
        shares = torch.cat(
            [functional.avg_pool2d(own.target.float(), CELLS)[own.features.seen] for own, _ in examples]
        )
        tokens, self._refiner = functional.normalize(tokens.float(), dim=-1), refiner
        others = tokens[shares == 0]
        self._banks = tokens[shares >= min(0.5, shares.max() / 2)], others[:: -(-len(others) // 10_000)]

    def __call__(self, features: Features, squares: Squares, image: Image) -> np.ndarray:
        tokens, outline = (
            functional.normalize(features.tokens.float(), dim=-1),
            np.zeros(image.grid.shape, bool),
        )
        lesion, other = (
            torch.stack([(own @ bank.T).topk(min(3, len(bank))).values.mean(-1) for own in tokens])
            for bank in self._banks
        )
        margins = torch.where(features.seen, lesion - other, -1).numpy()
        best = Thresholds(min(0, margins.max() - 1e-3) + 1, keep=1)(margins + 1)
        for row in np.flatnonzero(best.any(axis=(1, 2))).tolist():
            picture, places = squares.picture(row, WHOLE), np.argwhere(best[row])
            step = len(picture) / best.shape[1]
            box, point = (
                step * np.r_[places.min(0), places.max(0) + 1],
                step * (places[margins[row][best[row]].argmax()] + 0.5),
            )
            found, quality = self._refiner.outlines(
                picture, [Prompt(tuple(box.tolist()), (tuple(point.tolist()),))]
            )
            outline[row] = squares.view.restore(found[quality.argmax()]) > 0.5
        return outline


def _picture(squares: Squares, row: int) -> torch.Tensor:
    planes = torch.from_numpy(squares.picture(row, WHOLE)).permute(2, 0, 1)
    return functional.interpolate(planes[None], UNET_PX, mode="bilinear", antialias=True)[0]
