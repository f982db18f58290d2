"""From the bytes of one image file to the bytes that are stored."""
