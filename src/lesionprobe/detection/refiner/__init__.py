"""The refiner, which finds the edge of what a box or the head points at."""
