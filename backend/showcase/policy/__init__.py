"""The owner's policy: what the assistant says of itself, what it answers from, and what it must not say."""
