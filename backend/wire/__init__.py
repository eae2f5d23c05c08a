"""What the web process and the worker both use to talk to each other."""
