"""The loop that every job runs in. It knows no job by name."""
