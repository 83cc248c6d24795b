"""inhand turns an object into a trained detector with no manual labelling.

`__init__.pyi` lists the public API. Each name is imported on first use, so `import inhand` loads no heavy library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
