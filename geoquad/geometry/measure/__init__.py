"""Areas, lengths and distances in metres."""
