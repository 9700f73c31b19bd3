"""PNG, JPEG, TIFF and BMP files, as images and as masks."""
