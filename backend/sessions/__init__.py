"""The one record of what was said. The page, hands-free, Compare and Realtime are all views of it."""
