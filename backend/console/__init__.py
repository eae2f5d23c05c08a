"""What the operator sees and does: live turns, the log, metrics, pausing and reloading."""
