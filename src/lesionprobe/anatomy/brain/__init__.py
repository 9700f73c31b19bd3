"""MRI of the brain: the head, the brain in it, and synthetic gliomas."""
