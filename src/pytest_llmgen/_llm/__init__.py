"""Models and the reply cache."""
