"""What a gateway keeps on disk, and the order of writes that loses nothing."""
