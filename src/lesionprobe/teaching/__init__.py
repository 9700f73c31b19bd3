"""Where real outlines teach the detector. It lies apart from the label-free code, which cannot import it."""
