"""Judges tests as they are written, by anyone. Nothing here edits a test.

`verdicts` decides what each test is worth, from its trials (`jobs`) and its source (`checks`).
`survivors` asks the reverse: which changes to the code no test notices. Both work in a `Lab`.
"""
