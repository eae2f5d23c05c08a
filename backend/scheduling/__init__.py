"""Who goes first: the queue, fair shares, preemption, pacing, rate limits and the memory budget."""
