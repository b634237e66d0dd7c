"""Values for many elements at once, and how an operation runs on them."""
