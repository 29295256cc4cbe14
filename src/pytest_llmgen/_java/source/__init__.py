"""The project as its source, its build and JaCoCo show it. `project` is the entry."""
