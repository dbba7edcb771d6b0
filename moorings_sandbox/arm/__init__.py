"""Azure Resource Manager: what every provider's requests pass through, and ARM's own resources."""
