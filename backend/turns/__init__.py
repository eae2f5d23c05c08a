"""Turns: one request's work, from the queue to its last event. chat.py shows a chat turn's steps in order."""
