import { setTimeout as sleep } from 'node:timers/promises';
import { MillraceError } from '../support/errors.js';
import { explain, withoutCreateAdvice } from './advice.js';
import { BROKER_FLAGS } from './broker-flags.js';
import type { Command } from './command.js';
import { escapeControls } from './escaping.js';
import { UsageError } from './given.js';
import { Session } from './session.js';
import { grouped, messages } from './status.js';
import { write } from './surroundings.js';

const WATCH_MS = 1000;

interface Reading {
  readonly backlog: number;
  readonly topic: string;
  readonly subscription: string;
  /** In epoch milliseconds. */
  readonly time: number;
}

export const stats: Command = {
  name: 'stats',
  summary: 'Print how many messages a subscription has not acked',
  operands: ['TOPIC'],
  flags: {
    '--subscription': { value: 'NAME', help: 'The durable subscription to look at. Required' },
    '--json': { help: 'Print an object with backlog, topic, subscription and time' },
    '--watch': { help: 'Print a line each second, until interrupted' },
    ...BROKER_FLAGS,
  },
  notes: 'It takes no message and creates nothing. Pulsar counts a batch of messages as one.',

  async run(given, surroundings, status) {
    const [topic = ''] = given.operands;
    const subscription = given.text('--subscription');
    if (subscription === undefined)
      throw new UsageError(
        '--subscription is missing. Usage: millrace stats TOPIC --subscription NAME [flags]',
      );
    const { stdout, interrupt } = surroundings;
    const session = new Session(given, surroundings, status);
    let last: Reading | undefined;
    try {
      do {
        const backlog = await session
          .open((client) => client.backlog({ topic, subscription }))
          .catch((error: unknown) => {
            // A watch that has begun outlasts an outage.
            if (!last || !isOutage(error)) throw error;
            status.warn(`Trying again: ${explain(error)}`);
          });
        if (backlog === undefined) continue;
        const reading = { backlog, topic, subscription, time: Date.now() };
        const line = given.has('--json') ? JSON.stringify(reading) : describe(reading, last);
        if (!(await write(stdout, `${escapeControls(line)}\n`))) return;
        last = reading;
      } while (
        given.has('--watch') &&
        (await sleep(WATCH_MS, true, { signal: interrupt }).catch(() => false))
      );
    } catch (error) {
      throw withoutCreateAdvice(error);
    } finally {
      await session.close();
    }
  },
};

function describe({ backlog, topic, subscription, time }: Reading, last: Reading | undefined): string {
  const line = `${subscription} on ${topic}: a backlog of ${messages(backlog)}`;
  if (!last || last.backlog === backlog) return line;
  const perSecond = Math.max(1, Math.round((Math.abs(backlog - last.backlog) * 1000) / (time - last.time)));
  return `${line}, ${backlog < last.backlog ? 'falling' : 'rising'} by ${grouped(perSecond)} a second`;
}

function isOutage(error: unknown): boolean {
  return error instanceof MillraceError && (error.code === 'CONNECTION_FAILED' || error.code === 'TIMEOUT');
}
