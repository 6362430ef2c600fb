"""Learn to name devices from their traffic."""

lazy from reedbed.profiler._identify import Identification, identify
lazy from reedbed.profiler._model import Profiler
lazy from reedbed.profiler._train import Training, train

__all__ = ["Identification", "Profiler", "Training", "identify", "train"]
