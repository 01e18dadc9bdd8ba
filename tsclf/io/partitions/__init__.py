"""Dividing an input of any size into parts: batches of complete series, which workers load."""
