"""One reader for each file format. All give cells of text."""
