"""Make a packet capture safe to publish: see who is in it, sanitise it, disguise it, audit it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
