"""Measurements of the running app, and the script that makes the examples."""
