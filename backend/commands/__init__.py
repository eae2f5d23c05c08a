"""The subcommands, a module for each, and the choice of a profile."""
