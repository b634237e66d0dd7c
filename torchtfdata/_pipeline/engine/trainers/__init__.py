"""What keeps the promises under training frameworks that know nothing of this library. None of them is imported."""
