"""From candidate pairs to exact overlaps, by position."""
