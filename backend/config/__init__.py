"""What the owner sets, and what the machine has: settings, profiles, the showcase and hardware."""
