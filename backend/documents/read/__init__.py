"""A reader for each kind of file. Each gives the blocks that its pages show, and warns of what it leaves out."""
