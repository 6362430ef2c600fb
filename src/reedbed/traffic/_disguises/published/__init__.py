"""The published disguise (Wang, Tang and Fang, 2023), its baseline and its two distances."""
