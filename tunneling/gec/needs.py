"""The channels without which there is no ground class."""

from tunneling.site import Machine


def lacking(machine: Machine) -> str | None:
    if {"thrust_kn", "torque_knm"}.isdisjoint(machine.channels):
        return "The ground class is off: it needs the channel thrust_kn or torque_knm."
    return None
