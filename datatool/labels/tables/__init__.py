"""Tables: `formats` gives rows of text, `header` a table, `columns` their roles, `cells` the labels."""
