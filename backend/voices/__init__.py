"""Stored voices: reference checks, consent and the store."""
