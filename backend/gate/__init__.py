"""The gate: a request is resolved and checked once, and leaves as a frozen job."""
