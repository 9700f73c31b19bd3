"""Label-free scoring: nothing here can open a mask."""
