// Builds elements. Strings become text nodes and nothing parses markup, so what a model or a user wrote stays text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const built = Object.assign(document.createElement(tag), properties);
  built.append(...children);
  return built;
}

/** A line of a status area. `tone` is "plain", "good", "warning" or "fault". */
export const message = (tone, ...children) => element("p", { className: tone }, ...children);

/** Spreading a very long array into one call would overflow the stack. */
export function fragmentOf(children) {
  const fragment = new DocumentFragment();
  for (const child of children) fragment.append(child);
  return fragment;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
