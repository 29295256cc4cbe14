"""Which of our tests become methods of a `TestCase`, and the class around them."""

import itertools
import re
import textwrap
from dataclasses import replace
from typing import NamedTuple

from pytest_llmgen._core.records import KeptTest
from pytest_llmgen._python.prove.authored import renamed
from pytest_llmgen._python.prove.case import Case, test_of
from pytest_llmgen._python.source.records import Function, Suite
from pytest_llmgen._python.write import as_unittest
from pytest_llmgen._python.write.habits import DJANGO, UNITTEST, Habits
from pytest_llmgen._python.write.namespace import Namespace
from pytest_llmgen._python.write.naming import snake_case, subject_name


class CaseClass(NamedTuple):
    """Each function or class under test gets one."""

    subject: str
    base_import: str

    def around(
        self, methods: list[KeptTest], namespace: Namespace, prefix: str
    ) -> tuple[str, list[KeptTest]]:
        """Its text, and its tests under their final names. `prefix` starts the name of every test."""
        stem = "Test" + self.subject.replace("_", "")
        # An author's class may have the plain name.
        members = {test.target.rpartition(".")[2] for test in methods if "." in test.target.partition(":")[2]}
        part = "Methods" if len(members) > 1 else "".join(members).title().replace("_", "") or "Calls"
        numbered = (f"{stem}{part}{number}" for number in itertools.count(2))
        name = namespace.claim(itertools.chain([stem, stem + part], numbered))
        taken = {test.nodeid.rpartition("::")[2] for test in methods}
        kept = []
        for test in methods:
            file, _, long = test.nodeid.rpartition("::")
            # The name of the class says the subject already.
            short = re.sub(rf"^{prefix}{snake_case(self.subject)}_(?=[a-z])", prefix, long)
            short = long if short in taken else short
            taken.add(short)
            kept.append(
                replace(test, nodeid=f"{file}::{name}::{short}", code=renamed(test.code, long, short))
            )
        body = "\n\n".join(textwrap.indent(test.code, "    ") for test in kept)
        return f"class {name}({self._base(namespace)}):\n{body}", kept

    def _base(self, namespace: Namespace) -> str:
        """As the file spells it. The file gets the import if it lacks it."""
        module = self.base_import.split()[1]
        if self.base_import != UNITTEST and namespace.allows("TestCase", f"{module}.TestCase"):
            namespace.add_import(self.base_import)
            return "TestCase"
        namespace.add_import(f"import {module}")
        return f"{module}.TestCase"


def class_for(case: Case, function: Function, style: str, habits: Habits, suite: Suite) -> CaseClass | None:
    """None where it is to be a plain function."""
    if style == "auto":
        line = habits.test_case_import(function)
        is_djangos = all(fixture.name != "client" for fixture in suite.fixtures)
        if not (line and as_unittest.can_be_a_plain_method(case, has_djangos_client=is_djangos)):
            return None
    elif style == "unittest":
        line = UNITTEST
    else:
        return None
    top = function.qualname.partition(".")[0]
    subject = top.strip("_") if "." in function.qualname else subject_name(function).title()
    return CaseClass(subject, DJANGO if as_unittest.needs_django(test_of(case.tree())) else line)
