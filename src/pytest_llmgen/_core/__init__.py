"""What every other room builds on. Every pytest run imports this module. PYTEST_DONT_REWRITE

`records` are what the stages pass on, and `options` and `settings` what a run was asked to do. `oracle` has
the rules on expected values that all languages share. `secrets` and `log` decide what may leave the
process.
"""
