"""All that knows about Numba. The rest of the package marks its functions with the decorators here."""

from dynamatch.jit.decorators import cached, inlined, kernel, routine, specialised
from dynamatch.jit.pinning import function_pointer, pin, reference

__all__ = ["cached", "function_pointer", "inlined", "kernel", "pin", "reference", "routine", "specialised"]
