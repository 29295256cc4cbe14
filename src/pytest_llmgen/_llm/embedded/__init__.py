"""The embedded model. Only `model.py` is imported outside its own process."""
