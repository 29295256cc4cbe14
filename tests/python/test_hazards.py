from support.sources import index_of

from pytest_llmgen._python.source.hazards import Hazards


def test_a_route_that_answers_a_post_sends_none(tmp_path):
    code = """
        @router.post("/items")
        def add(item):
            return item

        @router.get("/ping")
        def ping(session):
            return session.post("/pong")
    """
    index = index_of(tmp_path, {"m.py": code})
    assert Hazards(index).in_functions([index.functions["m:add"]]) is None
    assert Hazards(index).in_functions([index.functions["m:ping"]]) == "post"
