"""Tables: `loading` makes one of a file, `columns` tells each column's role, and `cells` reads the labels."""
