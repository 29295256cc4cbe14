"""Code that runs inside the sandbox, beside the project's own.

`jobs` observe a case step by step (`instrument`, `probe`) and run it against mutants, which `project` swaps
in. `facts` and `values` describe what it saw. `anywhere` and `dependencies` show that a test holds on other
machines.
"""
