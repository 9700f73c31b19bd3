"""A refiner that needs no model, for tests of what is done with one. It also serves as a user's own."""

import numpy as np
from scipy import ndimage


class Alike:
    """Outlines what is connected to a prompt's middle, and has much the same colour."""

    def outlines(self, picture, prompts):
        small = ndimage.uniform_filter(picture[1::2, 1::2], (5, 5, 1))
        found = []
        for prompt in prompts:
            middle = np.reshape(prompt.box, (2, 2)).mean(axis=0) if prompt.box else np.array(prompt.inside[0])
            at = tuple((middle / 2).astype(int))
            difference = np.abs(small - small[at]).sum(axis=2)
            parts = ndimage.label(difference <= np.median(difference) / 2)[0]
            found.append(parts == parts[at])
        return np.array(found), np.full(len(found), 0.9)
