"""Which series a model learns from, and which are held out."""
