"""Visitors, their conversations and media, and the turn-taker that the page and Realtime share."""
