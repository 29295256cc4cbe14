"""The loop, budgets and selection. It knows a Language and a Model, not pytest."""
