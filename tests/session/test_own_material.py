"""Without a model, inputs and expectations come from the project's manual and from its running tests."""

from support.runs import written_tests

SOURCE = """
    UNIT = ["m"]

    def use(unit):
        UNIT[0] = unit

    def length(metres):
        return f"{metres} {UNIT[0]}"

    def area(side):
        return side * side

    def volume(side):
        return side * side

    class Label:
        def __init__(self, kind):
            self.kind = kind

        def caption(self):
            return f"<{self.kind}>"

    def label_for(line):
        return Label(line.split()[0].lower())
"""
README = """
    ```pycon
    >>> import sizes
    >>> from sizes import area, volume
    >>> area(12)
    144
    ```

    ```pycon
    >>> volume(3)
    27
    >>> sizes.use("ft")
    >>> sizes.length(2)
    '2 ft'
    ```
"""
TEST = """
    import os

    from sizes import Label, label_for

    def test_label():
        assert Label(os.urandom(4).hex()).kind
        assert label_for("PARCEL of books").kind
"""


def test_examples_are_documented_and_made_up_objects_get_values_that_the_suite_made(project):
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .",
            "sizes.py": SOURCE,
            "README.md": README,
            "tests/test_it.py": TEST,
        }
    )

    run = project.llmgen("--llmgen-skip=explore")

    assert "assert area(12) == 144\n" in written_tests(project)
    # `length` gives what the page says only after the step before it, and that is no bug.
    assert [(each["target"], each["kind"]) for each in run.report["findings"]] == [
        ("sizes:volume", "example")
    ]
    assert 'Label("parcel")' in written_tests(project)
