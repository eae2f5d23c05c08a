"""The embedded model server, with a vLLM-compatible API. Only this package imports torch."""
