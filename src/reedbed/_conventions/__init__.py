"""What names, times and missing values look like, in files and on MQTT alike."""
