"""From a capture to rows of features, for each device."""
