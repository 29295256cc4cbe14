"""The names that a function reads, by line. Worked out before the fork, they serve every trial."""

import ast
from collections import defaultdict

from pytest_llmgen._python.source.syntax import FunctionNode, walk

Read = ast.Name | ast.Attribute


class Reads:
    def __init__(self, function: FunctionNode) -> None:
        nodes = walk(function)
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        local |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        self.local = local - {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        self.by_line: dict[int, list[Read]] = defaultdict(list)
        """Attributes, and the names that are not local."""
        for node in nodes:
            is_local = isinstance(node, ast.Name) and node.id in self.local
            if isinstance(node, Read) and isinstance(node.ctx, ast.Load) and not is_local:
                self.by_line[node.lineno].append(node)
