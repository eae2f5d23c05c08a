"""The gate: validates and routes a request once, and turns it into a frozen job for an engine."""
