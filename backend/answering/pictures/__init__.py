"""Questions about pictures: what of their text a model is given, and what the booth answers or checks itself."""
