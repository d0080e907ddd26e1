from structgen.constraints.ir.recursion import memoised


def test_recursion_goes_deeper_than_python_can():
    def triangle(n):
        return n + (yield [n - 1])[0] if n else 0

    assert memoised(triangle)(50_000) == 50_000 * 50_001 // 2


def test_each_argument_is_worked_out_once():
    seen = []

    def fibonacci(n):
        seen.append(n)
        return sum((yield n - 1, n - 2)) if n > 1 else n

    function = memoised(fibonacci)
    assert (function(80), function(10)) == (23416728348467685, 55)
    assert sorted(seen) == list(range(81))


def test_results_come_in_the_order_asked_for_at_each_yield():
    def spell(word):
        if len(word) == 1:
            return word.upper()
        return "".join((yield word) + (yield []) + (yield reversed(word)))

    assert memoised(spell)("aab") == "AABBAA"
