"""From flags, ini keys and the environment to `Settings`. `configuration` is the entry."""
