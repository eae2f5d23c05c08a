"""The embedded model server. It speaks vLLM's dialect, and only it imports torch."""
