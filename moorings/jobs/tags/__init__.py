"""Tags: a machine carries its rule tags and its Kubernetes node's labels."""
