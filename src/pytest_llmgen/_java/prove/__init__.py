"""Whether a test compiles, passes and is stable. `examine` sends `trials` to a confined `runner`."""
