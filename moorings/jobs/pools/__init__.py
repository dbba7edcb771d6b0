"""Pools: a backend pool holds the machines that a selector matches, with no change to the machines."""
