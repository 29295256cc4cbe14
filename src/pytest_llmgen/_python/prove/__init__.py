"""Whether a test passes, is stable and safe, and can fail. Nothing here edits an author's test.

`verdicts` judges tests that lie in files, and `survivors` a whole suite. `examine` takes a single `case` of
ours through observing, `findings`, repair and proof. `mutants` are the evidence that a test can fail, and
`trials` sends each job to the sandbox.
"""
