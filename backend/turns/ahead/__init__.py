"""Work that is done before it is asked for: a turn that starts in a pause, and speech that is made in advance."""
