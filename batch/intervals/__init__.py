"""Training and scoring of the torque and thrust intervals."""
