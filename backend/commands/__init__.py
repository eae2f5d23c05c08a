"""The subcommands: doctor, download, rehearse and space."""
