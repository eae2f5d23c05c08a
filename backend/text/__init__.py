"""Prepares text for speech: clauses, stop strings, languages and normalisation."""
