"""Random schemas and values over a tiny world of keys, words and numbers, so that they often meet."""

KEYS = ["a", "b", "c", "ab", "x1", "é"]
WORDS = [*KEYS, "", "ba", "abc", "1", 'q"\n', "😀", "2024-02-29", "2023-02-29"]
NUMBERS = [-3, -1, 0, 1, 2, 3, 4, 6, 10, 15, -0.5, 0.5, 1.5, 2.5, 0.1, -0.001]
PATTERNS = ["^a", "b", "^[a-c]*$", "[0-9]", "^(a|b)$", "^[^a]", "c$"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
DEFINITIONS = ["one", "two"]

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"


def value(chance, depth=2):
    match chance.choice(TYPES + TYPES[-2:] if depth else TYPES[:-2]):
        case "null":
            return None
        case "boolean":
            return chance.choice([False, True])
        case "string":
            return chance.choice(WORDS)
        case "array":
            return [value(chance, depth - 1) for _ in range(chance.randint(0, 3))]
        case "object":
            return {key: value(chance, depth - 1) for key in chance.sample(KEYS, chance.randint(0, 3))}
    return chance.choice(NUMBERS)


def schema(chance):
    draft = chance.choice([DRAFT_2020, DRAFT_2020, DRAFT_2020, DRAFT_7, DRAFT_4])
    writer = Writer(chance, draft)
    root = writer.object(3, DEFINITIONS)
    definitions = {name: writer.object(1, DEFINITIONS[index + 1 :]) for index, name in enumerate(DEFINITIONS)}
    return {"$schema": draft, **root, "definitions": definitions}


class Writer:
    """`targets` are the definitions that a schema may refer to without looping on one and the same value."""

    def __init__(self, chance, draft):
        self.chance = chance
        self.draft = draft

    def schema(self, depth, targets):
        if self.draft != DRAFT_4 and self.chance.random() < 0.1:
            return self.chance.choice([True, False])
        return self.object(depth, targets)

    def object(self, depth, targets):
        families = [self.value_keywords, self.number_keywords, self.string_keywords, self.reference_keywords]
        families += [self.object_keywords, self.array_keywords, self.logic_keywords] * depth
        result = {}
        for family in self.chance.choices(families, k=self.chance.randint(1, 2)):
            makers = family(depth - 1, targets)
            for keyword in self.chance.choices(list(makers), k=self.chance.randint(1, 3)):
                result[keyword] = makers[keyword]()
        if "if" in result:
            result[self.chance.choice(["then", "else"])] = self.schema(depth - 1, targets)
        return result

    def some(self, options):
        return self.chance.sample(options, self.chance.randint(1, 2))

    def count(self):
        return self.chance.randint(0, 3)

    def value_keywords(self, depth, targets):
        return {
            "type": lambda: self.chance.choice([self.chance.choice(TYPES), self.some(TYPES)]),
            "enum": lambda: [value(self.chance, 1), *self.some(WORDS), *self.some(NUMBERS)],
            "const": lambda: value(self.chance, 1),
        }

    def reference_keywords(self, depth, targets):
        if not targets:
            return {"type": lambda: self.chance.choice(TYPES)}
        return {"$ref": lambda: self.chance.choice([f"#/definitions/{name}" if name else "#" for name in targets])}

    def number_keywords(self, depth, targets):
        def bound():
            return self.chance.choice(NUMBERS)

        def exclusive():
            return self.chance.choice([False, True]) if self.draft == DRAFT_4 else bound()

        return {
            "type": lambda: self.chance.choice(["integer", "number"]),
            "minimum": bound,
            "maximum": bound,
            "exclusiveMinimum": exclusive,
            "exclusiveMaximum": exclusive,
            "multipleOf": lambda: self.chance.choice([1, 2, 3, 5, 0.5, 1.5, 0.1]),
        }

    def string_keywords(self, depth, targets):
        return {
            "type": lambda: "string",
            "minLength": self.count,
            "maxLength": self.count,
            "pattern": lambda: self.chance.choice(PATTERNS),
            "format": lambda: "date",
        }

    def object_keywords(self, depth, targets):
        def inner():
            return self.schema(depth, ["", *DEFINITIONS])

        def dependencies():
            return {key: self.chance.choice([self.some(KEYS), self.schema(depth, targets)]) for key in self.some(KEYS)}

        common = {
            "type": lambda: "object",
            "properties": lambda: {key: inner() for key in self.some(KEYS)},
            "required": lambda: self.some(KEYS),
            "patternProperties": lambda: {pattern: inner() for pattern in self.some(PATTERNS)},
            "additionalProperties": lambda: self.chance.choice([False, inner()]),
            "propertyNames": lambda: self.chance.choice([{"enum": self.some(KEYS)}, self.schema(min(depth, 1), [])]),
            "minProperties": self.count,
            "maxProperties": self.count,
        }
        if self.draft != DRAFT_2020:
            return common | {"dependencies": dependencies}
        return common | {
            "dependentRequired": lambda: {key: self.some(KEYS) for key in self.some(KEYS)},
            "dependentSchemas": lambda: {key: self.schema(depth, targets) for key in self.some(KEYS)},
            "unevaluatedProperties": lambda: self.chance.choice([False, inner()]),
        }

    def array_keywords(self, depth, targets):
        def inner():
            return self.schema(depth, ["", *DEFINITIONS])

        def prefix():
            return [inner() for _ in range(self.chance.randint(1, 2))]

        common = {
            "type": lambda: "array",
            "minItems": self.count,
            "maxItems": self.count,
            "contains": inner,
            "uniqueItems": lambda: True,
        }
        if self.draft != DRAFT_2020:
            # jsonschema cannot read `additionalItems` beside a boolean `items`.
            either = [prefix, lambda: self.object(depth, ["", *DEFINITIONS])]
            return common | {"items": lambda: self.chance.choice(either)(), "additionalItems": inner}
        return common | {
            "items": inner,
            "prefixItems": prefix,
            "minContains": self.count,
            "maxContains": self.count,
            "unevaluatedItems": lambda: self.chance.choice([False, inner()]),
        }

    def logic_keywords(self, depth, targets):
        def one():
            return self.schema(depth, targets)

        def several():
            return [one() for _ in range(self.chance.randint(1, 3))]

        return {"allOf": several, "anyOf": several, "oneOf": several, "not": one, "if": one}
