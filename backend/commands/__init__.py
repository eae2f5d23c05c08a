"""The subcommands: doctor, download and space."""
