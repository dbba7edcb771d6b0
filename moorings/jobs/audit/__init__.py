"""The audit: reports what in the operator's own network will break a machine. It changes nothing.

A `Need` is traffic that must get through. A `FlowEnd` is a NIC or subnet at one end of that traffic, and a
`Site` is its subnet with the NSG, routes and NAT gateway. `selection.py` finds what to audit, `observe.py`
collects those for it, `plan.py` checks them and yields a `Fault` for each problem, and `report.py` turns the
faults into outcomes with fixes.
"""
