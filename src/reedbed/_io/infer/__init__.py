"""Working out what a table's cells mean: its headings, numbers, times and roles."""
