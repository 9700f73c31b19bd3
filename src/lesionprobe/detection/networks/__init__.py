"""The small 3D networks that find lesions in a whole scan."""
