"""Fill coverage gaps with tests that a language model proposes and execution proves."""
