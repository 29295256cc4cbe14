"""The only code that knows the user's pytest run."""
