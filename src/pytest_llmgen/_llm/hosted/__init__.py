"""litellm's packages, kept out of the project's environment.

litellm brings some sixty packages, and cannot be installed beside many projects' own. `requirements.txt` pins
them. `packages` has uv install them into the user's cache, from the index that `pip_settings` finds, and
`launch` runs the model's process with those packages and no others.
"""
