"""One turn from start to end: waiting, hearing, answering and speaking."""
