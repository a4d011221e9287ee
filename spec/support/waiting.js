import { expect } from 'chai';

// Taken at load, so that waiting works under fake timers.
const { setTimeout: realSetTimeout, setImmediate: realSetImmediate } = globalThis;
const realNow = performance.now.bind(performance);

/** For a listener that stands for slow work. A spec itself waits with `until`. */
export const work = (ms) => new Promise((resolve) => realSetTimeout(resolve, ms));

export const nextTurn = () => new Promise((resolve) => realSetImmediate(resolve));

/** Resolves with the first truthy result of `condition`, which may be async. */
export async function until(condition, { timeoutMs = 15_000, everyMs = 2 } = {}) {
  const deadline = realNow() + timeoutMs;
  for (;;) {
    const result = await condition();
    if (result) return result;
    if (realNow() > deadline) throw new Error(`Timed out waiting for ${condition}`);
    await work(everyMs);
  }
}

/** A promise that the spec opens by hand. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}

/** Asserts that a promise, or a function, fails with a MillraceError of this code, and returns the error. */
export async function failsWith(attempt, code, text) {
  let error;
  try {
    await (typeof attempt === 'function' ? attempt() : attempt);
  } catch (thrown) {
    error = thrown;
  }
  expect(error, `expected ${code}`).to.be.an('error');
  expect([error.name, error.code], error.stack).to.deep.equal(['MillraceError', code]);
  if (text instanceof RegExp) expect(error.message).to.match(text);
  else if (text !== undefined) expect(error.message).to.include(text);
  return error;
}

export const range = (length) => Array.from({ length }, (_, index) => index);
