"""Make IoT data fit to use and to share.

The jobs are the subpackages `labels`, `profiler`, `sensors`, `gateway` and `traffic`.
"""

from reedbed._core.errors import InputError

__all__ = ["InputError", "__version__"]
__version__ = "0.2.0"
