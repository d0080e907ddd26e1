import jinja2
import pytest

from structgen.chat import sandbox


def render(source):
    return sandbox.run(sandbox.compile_template(source), {})


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("{% set l = range(99999) %}{% for a in l %}{% for b in l %}{% endfor %}{% endfor %}", "ran for over"),
        ("{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}", "ran for over"),
        ("{{ 'a' * 10**12 }}", "longer than"),
        ("{{ 10**12 * [1] }}", "longer than"),
        ("{{ 9**(9**9) }}", "too large a number"),
        ("{% set n = namespace(s='a') %}{% for _ in range(60) %}{% set n.s = n.s ~ n.s %}{% endfor %}", "longer than"),
        ("{% macro f(s) %}{{ f(s + s) }}{% endmacro %}{{ f('a') }}", "longer than"),
        ("{% for _ in range(99) %}{{ 'a' * 999 }}{% endfor %}", "longer than"),
        ("{{ cycler.__init__.__globals__ }}", "unsafe"),
    ],
)
def test_a_runaway_template_is_stopped(source, reason, monkeypatch):
    monkeypatch.setattr(sandbox, "MOST_SECONDS", 0.2)
    monkeypatch.setattr(sandbox, "_LARGEST", 10_000)
    with pytest.raises(jinja2.TemplateError, match=reason):
        render(source)


def test_the_limits_change_nothing_that_keeps_to_them():
    source = (
        "{% macro wrap(n) %}{{ '(' * n }}{{ caller() }}{% endmacro %}{% set a, b = 2**3, [[1], 2] %}"
        "{% for x in b recursive %}{{ loop(x) if x is iterable else x }}{% endfor %}"
        "{% call wrap(2) %}{{ a }}{% endcall %}"
    )
    assert render(source) == "12((8"
