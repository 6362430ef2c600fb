"""What `release` needs: the input cut into `days`, and the `datasheet`."""
