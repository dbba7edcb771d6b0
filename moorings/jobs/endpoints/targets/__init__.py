"""Places to publish to. Each is one class behind `Target`."""
