"""Tests written out as a maintainer would have typed them."""
