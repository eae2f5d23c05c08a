"""A tab is a file here, with a LABEL and a function `build(page)`. It may also have `is_possible(booth)`."""
