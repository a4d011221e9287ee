import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough, Readable, Writable } from 'node:stream';
import { expect } from 'chai';
import sinon from 'sinon';
import { startBroker } from '../../lib/broker/index.js';
import { run } from '../../lib/cli/run.js';
import { GRACE_MS } from '../../lib/cli/session.js';
import { afterSpec } from '../support/cleanup.js';
import { openClient } from '../support/clients.js';
import { nextTurn } from '../support/waiting.js';

/** A stream that keeps what it has taken. `onWrite(done)` decides when, and whether, a write succeeds. */
function output({ onWrite = (done) => done(), ...traits } = {}) {
  const chunks = [];
  const write = (chunk, _encoding, callback) =>
    onWrite((error) => {
      if (!error) chunks.push(chunk);
      callback(error);
    });
  return Object.assign(new Writable({ write }), traits, { bytes: () => Buffer.concat(chunks) });
}

/** Runs the command in this process. Without `input`, standard input stays open for the spec to write to. */
export function start(argv, { input, env = {}, ...streams } = {}) {
  const interrupt = new AbortController();
  const stdin =
    streams.stdin ?? (input === undefined ? new PassThrough() : Readable.from([Buffer.from(input)]));
  const stdout = output(streams.stdout);
  const stderr = output(streams.stderr);
  const command = {
    stdin,
    bytes: stdout.bytes,
    out: () => stdout.bytes().toString(),
    err: () => stderr.bytes().toString(),
    interrupt: () => interrupt.abort(),
    /** Interrupts, and lets the time for work in hand run out. */
    async interruptAndExpire() {
      const clock = sinon.useFakeTimers({ toFake: ['setTimeout'] });
      interrupt.abort();
      await nextTurn();
      clock.tick(GRACE_MS);
      clock.restore();
    },
  };
  command.ended = run(argv, { stdin, stdout, stderr, env, interrupt: interrupt.signal }).then((code) => ({
    code,
    out: command.out(),
    err: command.err(),
  }));
  afterSpec(() => (interrupt.abort(), command.ended));
  return command;
}

export const millrace = (argv, options) => start(argv, options).ended;

/** Asserts an exit code and one line on standard error. */
export function expectError({ code, err }, expectedCode, text) {
  expect(err).to.match(/^millrace: [^\n]+\n$/);
  if (text instanceof RegExp) expect(err).to.match(text);
  else expect(err).to.include(text);
  expect(code).to.equal(expectedCode);
}

/** A path for a file that is removed after the spec. */
export function scratchFile() {
  const folder = mkdtempSync(join(tmpdir(), 'millrace-'));
  afterSpec(() => rmSync(folder, { recursive: true }));
  return join(folder, 'file');
}

export const lines = (values) => values.map((value) => `${value}\n`).join('');

/** An embedded broker, with the commands and the library aimed at its topic 'orders'. */
export async function openDesk(options) {
  const broker = await startBroker(options);
  afterSpec(() => broker.close());
  const client = openClient({ url: broker.url, token: options?.token });
  const command = (name) => (flags, surroundings) =>
    start([name, 'orders', '--url', broker.url, ...flags], surroundings);
  return {
    broker,
    client,
    publish: command('publish'),
    consume: command('consume'),
    run: (name, flags) => command(name)(flags),
    stats: () => broker.stats('orders', 'work'),
    async fill(values, sendOptions) {
      const producer = await client.createProducer({ topic: 'orders' });
      return Promise.all(values.map((value) => producer.send(value, sendOptions)));
    },
    /** All that the subscription 'work' has not acked. */
    async left() {
      const consumer = await client.subscribe({ topic: 'orders', subscription: 'work' });
      const maxMessages = broker.stats('orders', 'work').backlog;
      const messages = maxMessages
        ? await consumer.batchReceive({ maxMessages, maxBytes: Infinity, timeoutMs: 15_000 })
        : [];
      await consumer.close();
      return messages;
    },
  };
}
