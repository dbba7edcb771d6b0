"""Read-only models of what Azure holds. They import no SDK, so planners may use them."""
