// What `publish` and `consume` share: the flags that pick a broker, and a client that reports to standard error.
import { readFileSync } from 'node:fs';
import { unescape } from 'node:querystring';
import { Client, type ClientOptions, MillraceError } from '../index.js';
import { jetstream, type JetStreamAuth } from '../protocols/jetstream/index.js';
import { pulsar } from '../protocols/pulsar/index.js';
import { explain, withDefaultUrlAdvice } from './advice.js';
import { type Given, UsageError } from './given.js';
import type { Command } from './command.js';
import type { Status } from './status.js';
import { type Surroundings, tokenFrom, whenAborted } from './surroundings.js';

export const DEFAULT_PORT = 6690;
/** How long work in hand may go on after an interrupt, and how long closing may wait for the broker. */
export const GRACE_MS = 2000;

const DEFAULT_URL = `ws://127.0.0.1:${DEFAULT_PORT}`;

export const SESSION_FLAGS: Command['flags'] = {
  '--url': { value: 'URL', help: `The broker's ws:// or wss:// address. Default ${DEFAULT_URL}` },
  '--protocol': { value: 'NAME', help: 'native (the embedded broker, and the default), pulsar or jetstream' },
  '--create-stream': { help: 'JetStream: create a stream if none holds TOPIC' },
  '--creds': { value: 'FILE', help: 'JetStream: a .creds file, or a file with an nkey seed' },
};

export const TOKEN_NOTE = "MILLRACE_TOKEN holds the broker's token, if it needs one.";

export class Session {
  readonly #client: Client;
  readonly #interrupt: AbortSignal;
  readonly #status: Status;
  readonly #isDefaultUrl: boolean;
  readonly #failure = new AbortController();
  #connections = 0;

  /** Checks the flags, and does no I/O beyond reading `--creds`. */
  constructor(given: Given, surroundings: Surroundings, status: Status) {
    const options = brokerOptions(given);
    this.#interrupt = surroundings.interrupt;
    this.#status = status;
    this.#isDefaultUrl = !given.has('--url');
    this.#client = new Client({
      ...options,
      token: tokenFrom(surroundings),
      // A producer has no events, so the log is where its connection's fate shows.
      logger: {
        debug: (line) => {
          if (line.includes('connected to ') && ++this.#connections > 1) status.warn('Reconnected');
        },
        warn: (line) => this.reconnecting(line.replace(/^millrace: (producer on .*?: )?/, '')),
        error: (line, error) => this.#failure.abort(error ?? line),
      },
    });
  }

  /** Aborts with the fault that closed the producer or consumer for good. */
  get failure(): AbortSignal {
    return this.#failure.signal;
  }

  /** Makes a producer, a consumer or an input. Gives `undefined` if interrupted first. */
  async open<T>(make: (client: Client) => Promise<T>): Promise<T | undefined> {
    const interrupted = new Promise<undefined>((resolve) =>
      whenAborted(this.#interrupt, () => resolve(undefined)),
    );
    try {
      return await Promise.race([interrupted, make(this.#client)]);
    } catch (error) {
      const isUnreachable = error instanceof MillraceError && error.code === 'CONNECTION_FAILED';
      throw isUnreachable && this.#isDefaultUrl ? new Error(withDefaultUrlAdvice(error.message)) : error;
    }
  }

  reconnecting(cause: unknown): void {
    this.#status.warn(`Reconnecting: ${explain(cause)}`);
  }

  close(): Promise<void> {
    return this.#client.close({ timeoutMs: GRACE_MS });
  }
}

function brokerOptions(given: Given): Pick<ClientOptions, 'url' | 'protocol'> {
  const url = given.text('--url') ?? DEFAULT_URL;
  const name = given.choice('--protocol', ['native', 'pulsar', 'jetstream']);
  if (name !== 'jetstream') {
    const stray = ['--create-stream', '--creds'].find((flag) => given.has(flag));
    if (stray) throw new UsageError(`${stray} needs --protocol jetstream`);
    return { url, protocol: name === 'pulsar' ? pulsar() : undefined };
  }
  const credsFile = given.text('--creds');
  const address = URL.canParse(url) ? new URL(url) : undefined;
  let auth = credsFile === undefined ? undefined : readCredentials(credsFile);
  if (address?.username) {
    if (auth) throw new UsageError('Give --creds or a user in --url, not both');
    auth = { user: unescape(address.username), password: unescape(address.password) };
    address.username = address.password = '';
  }
  return { url: address ?? url, protocol: jetstream({ createStream: given.has('--create-stream'), auth }) };
}

function readCredentials(path: string): JetStreamAuth {
  try {
    const content = readFileSync(path, 'utf8');
    return content.includes('eyJ') ? { creds: content } : { nkeySeed: content };
  } catch (error) {
    // The system's own text quotes the path, which may be the seed itself, given by mistake.
    const { code = 'unreadable' } = error as NodeJS.ErrnoException;
    throw new UsageError(`--creds must name a file that can be read (${code})`);
  }
}
