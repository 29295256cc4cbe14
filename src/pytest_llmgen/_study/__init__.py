"""`llmgen eval` and `llmgen compare`."""
