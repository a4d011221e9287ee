// The library's errors advise in terms of its options. This puts them in terms of the command's flags.
import { PROTOCOL_ADVICE } from '../support/wrong-protocol.js';
import { describeError } from '../support/errors.js';

const REWORDINGS: readonly (readonly [string | RegExp, string])[] = [
  [PROTOCOL_ADVICE.native, "Millrace's embedded broker: leave --protocol out"],
  [PROTOCOL_ADVICE.pulsar, 'Pulsar: use --protocol pulsar'],
  [PROTOCOL_ADVICE.jetstream, 'NATS: use --protocol jetstream'],
  ['use jetstream({ createStream: true })', 'add --create-stream'],
  ['token, or auth in jetstream()', 'MILLRACE_TOKEN, --creds, or the user and password in --url'],
  ['set token to', 'set MILLRACE_TOKEN to'],
  ['Check the token', 'Check MILLRACE_TOKEN'],
  ['The token is missing', 'MILLRACE_TOKEN is missing'],
  [', and give it as pulsar({ maxFrameBytes })', ''],
  ['. Set pulsar({ adminUrl })', ''],
  ['pulsar({ adminUrl })', '--url'],
  ['this is its WebSocket port', '--url is its WebSocket port'],
  ['Choose another host or port', 'Choose another --host or --port'],
  [/within connectTimeoutMs \((\d+)\)/, 'within $1 ms. Check --url, and that the broker is running'],
  [/within sendTimeoutMs \((\d+)\)/, 'within $1 ms'],
  ['within connectTimeoutMs', 'in time'],
  [/\bmaxMessageBytes\b/g, '--max-message-bytes'],
  [/\bmaxBytes\b/g, '--max-bytes'],
  [/^allowedOrigins\S*/, '--allow-origin'],
  [/^auth\.(creds|nkeySeed) must be .*/, '--creds must name a .creds file, or a file with an nkey seed'],
  [/^(url|subscription|host) /, '--$1 '],
  [/^topic /, 'TOPIC '],
  [/^token /, 'The token '],
];

/** An error's text, for a user of the command. */
export function explain(error: unknown): string {
  return REWORDINGS.reduce((text, [theirs, ours]) => text.replace(theirs, ours), describeError(error));
}

/** Someone who gave no --url has most likely started no broker. */
export function withDefaultUrlAdvice(text: string): string {
  return text.replace(
    /Check that the broker is running.*/,
    'Start a broker with "millrace broker", or give --url',
  );
}
