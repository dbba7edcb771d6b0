"""The edge of the product: the only place, beside the stores and targets, that talks to Azure."""
