"""From positions and metrics to a result, and from that to a frame, Arrow or a file."""
