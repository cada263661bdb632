"""Training and scoring the ground class."""
