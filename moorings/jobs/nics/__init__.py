"""Stable NICs: a VM that asks for one has it, so its IP outlives every replacement."""
