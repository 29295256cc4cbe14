"""Chosen tests, written out as a maintainer would have typed them.

`trim` and `tidying` shorten a case, `tables` joins near-copies and `naming` names them. `module` lays out a
file, with its imports from `namespace`. `files` adds to what is on disk, and `formatter` applies the
project's own settings.
"""
