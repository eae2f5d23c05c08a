"""Model servers in other processes: starting them, watching them and talking to them."""
