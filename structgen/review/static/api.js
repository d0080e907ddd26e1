// Calls the server. Addresses are relative, so each carries the token that the page's own has.

/** `status` is 0 if the server did not answer. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const address = (name, query) => `${name}?${new URLSearchParams(query)}`;
export const get = (name, query = {}) => call(address(name, query));
export const post = (name, body = {}) =>
  call(name, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

async function call(url, options) {
  let response, answer;
  try {
    response = await fetch(url, options);
    answer = await response.json();
  } catch {
    throw new Refusal("structgen review has stopped, so nothing more can be saved. Start it again.", 0);
  }
  if (!response.ok) throw new Refusal(answer.error, response.status);
  return answer;
}
