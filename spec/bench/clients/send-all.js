import { payload } from '../payload.js';

/** Sends every payload, with `window` awaiting their answers at a time, and ticks each off once it is stored. */
export function sendAll({ total, size, window }, send, tally) {
  let next = 0;
  const sendInTurn = async () => {
    while (next < total) {
      const bytes = payload(next++, size);
      await send(bytes);
      tally.read(bytes);
    }
  };
  return Promise.all(Array.from({ length: window }, sendInTurn));
}
