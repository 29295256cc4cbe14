"""Varying the inputs of working calls, to reach what is still missing."""
