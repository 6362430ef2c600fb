"""Make a device's traffic look like another model's. Start reading at `default`."""
