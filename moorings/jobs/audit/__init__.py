"""Says what in the operator's own network will break a machine, and changes nothing."""
