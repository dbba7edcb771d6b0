"""The one Kubernetes cluster that an installation follows."""
