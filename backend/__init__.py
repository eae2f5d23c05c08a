"""Everything behind the page: media, the gate, voices, engines and the HTTP API."""
