// The kinds of constraint, named after the request's fields, and the examples of each.

export const KINDS = { json_schema: "JSON Schema", regex: "Regex", grammar: "GBNF" };

export const PRESETS = [
  {
    kind: "json_schema",
    name: "Order",
    prompt: "Fill in the order: Ada wants 3 large lattes, to be ready on March 4, 2025. It is urgent.",
    text: `{
  "type": "object",
  "properties": {
    "name": { "type": "string", "maxLength": 40 },
    "size": { "enum": ["S", "M", "L"] },
    "cups": { "type": "integer", "minimum": 1, "maximum": 12 },
    "due": { "type": "string", "format": "date" },
    "urgent": { "type": "boolean" }
  },
  "required": ["name", "size", "cups", "due", "urgent"]
}`,
  },
  {
    kind: "json_schema",
    name: "Review",
    prompt: "Rate this review: “The soup was cold and the waiter was rude. Never again.”",
    text: `{
  "type": "object",
  "properties": {
    "sentiment": { "enum": ["positive", "mixed", "negative"] },
    "stars": { "type": "integer", "minimum": 1, "maximum": 5 },
    "summary": { "type": "string", "maxLength": 80 }
  },
  "required": ["sentiment", "stars", "summary"]
}`,
  },
  {
    kind: "json_schema",
    name: "No repeats",
    prompt: "List some ingredients of bread.",
    text: `{
  "type": "array",
  "items": { "type": "string", "pattern": "^[a-z]{3,12}$" },
  "minItems": 3,
  "maxItems": 5,
  "uniqueItems": true
}`,
  },
  {
    kind: "regex",
    name: "Date",
    prompt: "When did the Berlin Wall fall?",
    text: "(19|20)[0-9]{2}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])",
  },
  {
    kind: "regex",
    name: "No letter e",
    prompt: "Describe the sea in one sentence.",
    text: String.raw`[A-DF-Z][a-df-z]{0,9}( [a-df-z]{1,10}){5,11}\.`,
  },
  {
    kind: "regex",
    name: "Emoji",
    prompt: "Describe a day at the beach in emoji.",
    text: "[🌅-🌟🌴-🍓]{3}",
  },
  {
    kind: "grammar",
    name: "SQL",
    prompt: "In SQL, get the name and town of users older than 30.",
    text: `# Only these tables and columns exist, and nothing can be changed.
root   ::= "SELECT " column (", " column){0,2} " FROM " table where? ";"
where  ::= " WHERE " column " " ("=" | "<" | ">") " " number
table  ::= "users" | "orders"
column ::= "name" | "age" | "city"
number ::= [1-9] [0-9]{0,3}`,
  },
  {
    kind: "grammar",
    name: "Arithmetic",
    prompt: "Write as an expression: add 12 and 30, then multiply by 4.",
    text: `# Rules may be recursive, even on the left.
root    ::= sum
sum     ::= product | sum " " [-+] " " product
product ::= atom | product " " [*/] " " atom
atom    ::= [1-9] [0-9]{0,2} | "(" sum ")"`,
  },
];
