"""From candidate pairs to exact results, by position."""
