"""B-mode ultrasound: the insonified field, and synthetic masses."""
