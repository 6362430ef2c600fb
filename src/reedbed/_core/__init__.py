"""What every package may use: errors, results, progress, tasks and compiled kernels."""
