from toolshed.fees import late_fee


def test_a_tool_is_lent_for_a_week(shed):
    assert shed.lend("DRL-001", "ana", today=10).due_day == 17


def test_a_return_on_time_is_free():
    assert late_fee(0) == 0
