"""Pure, time-major maths."""
