"""Publishing: writes the IPs of private endpoints and machines to vaults, DNS zones and ConfigMaps.

What is published is a "source", and where it goes is a "target". A `Destination` is a target together with
the rules that use it. One secret, record set or key is an "entry", and its `Owner` is stored with it. Each
step changes one `Spot`, which is a name in a destination. Several machines can share an entry, and the
journal then lists them in a `Roster`. The journal also remembers each `Place` that was published to, so that
`leftovers/` can clean up after a rule that is no longer there.

Start at `plan.py`.
"""
