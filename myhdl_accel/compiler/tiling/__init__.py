"""From a loop nest to the tasks that fit the on-chip memories in the fewest cycles."""
