"""The screen in the operator's cab."""
