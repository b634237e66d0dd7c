"""Files of lines or of fixed-length records."""
