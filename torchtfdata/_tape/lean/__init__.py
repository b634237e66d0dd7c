"""Lean forms of common operations, for small values on the host. NumPy takes a fraction of torch's time to call.

A form has its operation's signature, and takes and gives `lowered` values. It covers only the usual case, in which
NumPy's result is torch's to the bit. For anything else it raises, and the operation itself is called.
"""

from torchtfdata._tape.lean import arrays  # noqa: F401
from torchtfdata._tape.lean.elementwise import count
from torchtfdata._tape.lean.forms import FORMS, Form, form_of

__all__ = ["FORMS", "Form", "count", "form_of"]
