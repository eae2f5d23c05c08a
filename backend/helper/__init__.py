"""The helper: one child process that decodes uploads and runs the small models that every profile needs."""
