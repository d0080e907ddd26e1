"""Turn requests into commands of a small language that a GBNF grammar defines."""

import structgen

COMMANDS = structgen.Grammar.from_gbnf(r"""
root    ::= "lights " room " " ("on" | "off")
          | "heating " room " " degrees
room    ::= "kitchen" | "bedroom" | "office"
degrees ::= "1" [5-9] | "2" [0-5]  # 15 to 25
""")

INSTRUCTIONS = [
    {"role": "system", "content": "Turn each request into one command: lights ROOM on|off, or heating ROOM DEGREES."},
    {"role": "user", "content": "Switch off the lamp in the office."},
    {"role": "assistant", "content": "lights office off"},
    {"role": "user", "content": "Make the kitchen 18 degrees."},
    {"role": "assistant", "content": "heating kitchen 18"},
]

model = structgen.Model()
for request in ("Turn the kitchen lights on.", "Warm the bedroom to 21 degrees."):
    print(request, "->", model([*INSTRUCTIONS, {"role": "user", "content": request}], COMMANDS))
