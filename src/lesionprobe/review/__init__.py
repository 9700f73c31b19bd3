"""`lesionprobe review`: a page on which a person checks outlines, and a head that learns from them."""
