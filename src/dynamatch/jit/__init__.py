"""All that knows about Numba. The rest of the package marks its functions with the decorators here."""

from dynamatch.jit.decorators import inlined, kernel, routine, specialised
from dynamatch.jit.pinning import function_pointer, pin

__all__ = ["function_pointer", "inlined", "kernel", "pin", "routine", "specialised"]
