"""What the operator's console shows: the latest turns, the log and the metrics."""
