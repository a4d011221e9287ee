import { isUtf8 } from 'node:buffer';
import type { Readable } from 'node:stream';
import type { Producer } from '../index.js';
import { explain } from './advice.js';
import { BROKER_FLAGS } from './broker-flags.js';
import type { Command } from './command.js';
import { openFile, readLines } from './input.js';
import { keyOf } from './key-field.js';
import { SendWindow } from './send-window.js';
import { GRACE_MS, Session } from './session.js';
import { messages, type Status } from './status.js';
import { whenAborted } from './surroundings.js';

interface Job {
  readonly input: Readable & { readonly isTTY?: boolean };
  readonly keyField: string | undefined;
  readonly producer: Producer;
  readonly session: Session;
  readonly interrupt: AbortSignal;
  readonly status: Status;
}

const STANDARD_INPUT = ['-', '/dev/stdin'];

export const publish: Command = {
  name: 'publish',
  summary: 'Publish one message a line, from FILE or standard input',
  operands: ['TOPIC', '[FILE]'],
  flags: {
    '--key-field': { value: 'NAME', help: "Each line is JSON, and this field is its message's key" },
    ...BROKER_FLAGS,
  },
  notes: 'Without FILE, or with -, it reads standard input. Blank lines are skipped.',

  async run(given, surroundings, status) {
    const [topic = '', file = '-'] = given.operands;
    const { interrupt } = surroundings;
    const session = new Session(given, surroundings, status);
    // Opening a named pipe waits for its writer.
    const input = STANDARD_INPUT.includes(file)
      ? surroundings.stdin
      : await session.open(() => openFile(file));
    if (!input) return;
    try {
      const producer = await session.open((client) => client.createProducer({ topic }));
      if (producer)
        await publishAll({
          input,
          keyField: given.text('--key-field'),
          producer,
          session,
          interrupt,
          status,
        });
    } finally {
      input.destroy();
      await session.close();
    }
  },
};

async function publishAll(job: Job): Promise<void> {
  const { input, producer, session, interrupt, status } = job;
  const stop = new AbortController();
  const window = new SendWindow(producer, session.failure, () => stop.abort());
  whenAborted(session.failure, () => stop.abort());
  whenAborted(interrupt, () => {
    stop.abort();
    void producer.close({ timeoutMs: GRACE_MS });
  });
  if (input.isTTY) status.chat('Type one message a line. Ctrl-D ends');
  else status.showProgress('Published', () => window.stored);

  const badInput = await sendLines(job, window, stop.signal).catch((error: unknown) => error);
  await window.drained();
  status.endProgress();

  // A send that failed comes from an earlier line than the one at which reading stopped.
  const failure = window.failure ?? badInput ?? (session.failure.reason as unknown);
  if (failure) throw new Error(`${explain(failure)}. ${window.account()}`);
  if (interrupt.aborted) status.say(`Interrupted. ${window.account()}`);
  else status.chat(`Published ${messages(window.stored)} to ${producer.topic}`);
}

async function sendLines(
  { input, keyField, status }: Job,
  window: SendWindow,
  stop: AbortSignal,
): Promise<void> {
  let isAllText = true;
  for await (const lines of readLines(input, stop)) {
    for (const line of lines) {
      window.send(line, keyField === undefined ? undefined : keyOf(line, keyField));
      if (isAllText && !isUtf8(line.data)) {
        isAllText = false;
        status.say(`Line ${line.number} is not UTF-8. Such lines are published byte for byte`);
      }
      if (window.isFull) await window.room();
      if (stop.aborted) return;
    }
  }
}
