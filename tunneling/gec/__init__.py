"""The ground class (GEC) at the face."""
