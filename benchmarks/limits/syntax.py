"""Reading GBNF, regexes and Lark, and writing GBNF."""

from functools import partial

from benchmarks.limits.cases import growth, limit
from structgen import Grammar
from structgen.errors import ExportError, GrammarSyntaxError, LimitError, SchemaError

CJK = 0x4E00


def gbnf(text):
    return partial(Grammar.from_gbnf, text)


def regex(pattern):
    return partial(Grammar.from_regex, pattern)


def lark(text):
    return partial(Grammar.from_lark, text)


def string(**keywords):
    return Grammar.from_json_schema({"type": "string", **keywords})


@limit("Nested groups or repeats in GBNF", GrammarSyntaxError, "at most 1,000 deep")
def gbnf_nesting():
    return gbnf("root ::= " + "(" * 1001 + '"a"' + ")" * 1001)


@limit("Digits of a count in GBNF", GrammarSyntaxError, "at most 20 digits")
def gbnf_count():
    return gbnf(f'root ::= "a"{{0,{10**20}}}')


@limit("A least count in GBNF", GrammarSyntaxError, "at most 4,000,000,000")
def gbnf_least():
    return gbnf('root ::= "a"{4000000001}')


@limit("A token id in GBNF", GrammarSyntaxError, "at most 4294967295")
def gbnf_token():
    return gbnf(f"root ::= <[{2**32}]>")


@limit("Nested groups in a regex", GrammarSyntaxError, "at most 64 deep")
def regex_nesting():
    return regex("(" * 65 + "a" + ")" * 65)


@limit("A count in a regex", GrammarSyntaxError, "at most 4,294,967,294")
def regex_count():
    return regex(f"a{{0,{2**32 - 1}}}")


@limit("Ranges in the classes of a regex or a Lark grammar", GrammarSyntaxError, "at most 500,000 ranges")
def regex_ranges():
    return regex("".join(rf"[\w{chr(CJK + n)}]" for n in range(700)))


@limit("Unicode properties in a pattern", SchemaError, "at most 20")
def pattern_properties():
    categories = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk"
    return partial(string, pattern="".join(rf"\p{{{name}}}" for name in categories.split()))


@limit("Steps to build a regex's automaton", LimitError, "4,000,000 steps")
def regex_automaton():
    return regex(r"(\Ba|^a|b)*a(a|b){12}")


@limit("Nested groups or templates in Lark", GrammarSyntaxError, "at most 1,000 deep")
def lark_nesting():
    return lark("start: " + "(" * 1001 + '"a"' + ")" * 1001)


@limit("A count in Lark", GrammarSyntaxError, "to 4,294,967,294")
def lark_count():
    return lark(f'start: "a"~0..{2**32 - 1}')


@limit("Expanded Lark templates", GrammarSyntaxError, "more than 50,000 parts")
def lark_templates():
    return lark('start: f{"a"}\nf{x}: x | f{f{x}}')


@limit("Steps to build a Lark grammar's automata", GrammarSyntaxError, "too many steps")
def lark_automata():
    return lark("start: " + " ".join(rf"/{n}\b-[ab]*a[ab]{{10}}/" for n in range(8)))


@limit("Steps to export one automaton", ExportError, "4,000,000 steps")
def export_automaton():
    return Grammar.from_regex("(?!b)[ab]*a[ab]{15}").to_gbnf


@limit("States of an export's automata", ExportError, "more than 100,000 states")
def export_states():
    options = (f'"{n}" ((?!b)a{{0,{10_000 + n}}})' for n in range(10))
    return Grammar.from_regex("|".join(options)).to_gbnf


@limit("Rules that open before a first character, in an export", ExportError, "more than 5,000 rules")
def export_depth():
    rules = "".join(f'r{n} ::= r{n + 1} "b"\n' for n in range(5000))
    return Grammar.from_gbnf(f'root ::= r0 "b"\n{rules}r5000 ::= "a"').to_gbnf


@limit("Ways to reach a first character, in an export", ExportError, "more than 100,000 ways")
def export_paths():
    rules = "".join(f'r{n} ::= s{n} | r{n + 1} "b"\ns{n} ::= r{n + 1} "a"\n' for n in range(17))
    return Grammar.from_gbnf(f'root ::= r0\n{rules}r17 ::= "a"').to_gbnf


@limit("Rules in a cycle of left recursion, in an export", ExportError, "through 101 rules")
def export_cycle():
    rules = "".join(f'r{n} ::= r{(n + 1) % 101} "a" | "b"\n' for n in range(101))
    return Grammar.from_gbnf(f"root ::= r0\n{rules}").to_gbnf


@limit("Rules that count an object's properties, in an export", ExportError, "more than 20,000 rules")
def export_members():
    properties = {f"p{n}": {"type": "null"} for n in range(205)}
    return Grammar.from_json_schema({"type": "object", "properties": properties, "maxProperties": 200}).to_gbnf


@limit("A least count in an export", ExportError, "more than 2**64 times")
def export_count():
    return Grammar.from_gbnf('root ::= (("a"{4000000000}){4000000000}){2}').to_gbnf


def statements(count):
    """GBNF with `count` rules, which are recursive, and a tenth of them to the left."""
    rules = (
        f's{n} ::= "k{n} " [a-z]+ ("(" s{(7 * n + 1) % count} ")")? | ' + (f's{n} ";"' if n % 10 == 0 else '"."')
        for n in range(count)
    )
    return "\n".join(["root ::= " + " | ".join(f"s{n}" for n in range(count)), *rules])


@growth("Read GBNF: rules", 500)
def gbnf_rules(count):
    return gbnf(statements(count))


@growth("Read Lark: rules", 500)
def lark_rules(count):
    rules = "".join(f's{n}: "k{n}"i NAME ["(" s{(7 * n + 1) % count} ")"] | /[\\w-]+{n}/\n' for n in range(count))
    start = " | ".join(f"s{n}" for n in range(count))
    return lark(f'start: {start}\n{rules}%import common.CNAME -> NAME\n%ignore " "')


@growth("Read a regex: alternatives", 2000)
def regex_alternatives(count):
    return regex("|".join(f"w{n * 7919}s?" for n in range(count)))


@growth("Read a regex: classes in a row", 2000)
def regex_length(count):
    return regex(r"[\w-]\d?" * (count // 2))


@growth("Read a regex: word boundaries", 200)
def regex_boundaries(count):
    return regex(r"\b\w+\b " * (count // 2))


@growth("Read and export a regex: size of its counts", 10_000)
def regex_counts(count):
    return lambda: Grammar.from_regex(f"[a-z]{{{count // 2},{count}}}(-[0-9]{{1,{count}}}){{0,{count}}}").to_gbnf()


@growth("Export GBNF: rules", 500)
def export_rules(count):
    return Grammar.from_gbnf(statements(count)).to_gbnf


@growth("Export GBNF: words in a list", 2000)
def export_words(count):
    return Grammar.from_regex("|".join(f"w{n * 7919}" for n in range(count))).to_gbnf


@growth("Export GBNF: maxLength of a pattern with one repeat", 200)
def export_length(count):
    return string(pattern="^id-[a-z0-9]+$", maxLength=count).to_gbnf


@growth("Export GBNF: maxLength of a pattern with several repeats", 200)
def export_states_for_length(count):
    return string(pattern="^[a-z]+(-[a-z0-9]+)*$", maxLength=count).to_gbnf
