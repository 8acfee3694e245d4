from harness.suite.inventory import SECTIONS


def test_each_problem_has_a_description_of_its_own():
    descriptions = [lines[0] for _, lines in SECTIONS["problems"]()]
    assert all(descriptions) and len(set(descriptions)) == len(descriptions)
