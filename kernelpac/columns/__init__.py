"""What the columns of a table are: numbers, categories, dates or identifiers."""
