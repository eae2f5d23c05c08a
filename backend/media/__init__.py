"""The one way in and out for each kind of media."""
