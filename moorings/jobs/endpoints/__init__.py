"""Endpoints: a private endpoint's IPs stand in Key Vault, Private DNS or a ConfigMap, and leave with it."""
