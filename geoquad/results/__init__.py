"""From positions and figures to a result, and from that to a frame, Arrow or a file."""
