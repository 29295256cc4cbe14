"""Documents about APIs: where they come from, their index, and their way into a prompt."""
