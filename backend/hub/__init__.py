"""Model files, from the Hugging Face Hub or a folder, and the cache of what is derived from them."""
