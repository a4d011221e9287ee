// A worker thread's entry: loads the user's module, then answers one call at a time.
import { workerData } from 'node:worker_threads';
import type { WorkerMessage } from '../scheduling/worker-message.js';
import { parseJsonText } from '../support/payload.js';
import { type MessageFields, packThrown, type WorkerSetup } from './worker-wire.js';

type Work = (input: unknown) => unknown;

const { module, input, port } = workerData as WorkerSetup;

async function load(): Promise<Work> {
  const { default: exported } = (await import(module)) as { default?: Work | { default?: unknown } | null };
  // A module compiled to CommonJS has its default export one level down.
  const work = typeof exported === 'function' ? exported : exported?.default;
  if (typeof work !== 'function') throw new TypeError('its default export must be a function');
  return work as Work;
}

function toMessage(fields: MessageFields): WorkerMessage<unknown> {
  const data = Buffer.from(fields.data.buffer, fields.data.byteOffset, fields.data.length);
  const value = fields.value === fields.data ? data : fields.value;
  return { ...fields, data, value, text: () => data.toString(), json: () => parseJsonText(data.toString()) };
}

async function answer(step: () => unknown): Promise<void> {
  try {
    await step();
    port.postMessage(null);
  } catch (error) {
    port.postMessage(packThrown(error));
  }
}

/** A worker's output goes through the main thread, and what is still on its way is lost at exit. */
async function exit(): Promise<void> {
  for (const stream of [process.stdout, process.stderr]) {
    if (stream.writableLength > 0) await new Promise((resolve) => stream.write('', resolve));
  }
  process.exit();
}

void answer(async () => {
  const work = await load();
  port.on('message', (sent: unknown) => {
    void answer(() => work(input === 'message' ? toMessage(sent as MessageFields) : sent));
  });
  port.on('close', () => void exit());
});
