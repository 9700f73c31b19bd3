"""Volume files and pictures, and their label maps."""
