// Runs one of Pulsar's official clients, which takes a job on each line of its input and answers it on a line.
//   send: { topic, messages, compression?, batchSize?, chunking?, hashingScheme?, publicKeyFile?, avro? }
//         gives the partition of each message
//   read: { topic, count, privateKeyFile?, avro? } gives the topic's first messages
// A message is { data, key?, properties?, eventTime? }. Its data is bytes or null, or with `avro` a value.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { pulsarClasspath } from './pulsar-install.js';
import { JAVA_OPTIONS } from './pulsar-server.js';

/** The clients log to their output too. */
const ANSWER = 'answer ';

export function startPeer(command, commandArguments, env) {
  const child = spawn(command, commandArguments, { env: { ...process.env, ...env } });
  const closed = once(child, 'close');
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  let complaints = '';
  child.stderr.on('data', (text) => (complaints = (complaints + text).slice(-4000)));
  child.stdin.on('error', (error) => (complaints += error.message));

  async function ask(job) {
    child.stdin.write(`${JSON.stringify(job)}\n`);
    for (let line; !(line = await lines.next()).done;) {
      if (!line.value.startsWith(ANSWER)) continue;
      const { result, error } = JSON.parse(line.value.slice(ANSWER.length));
      if (error) throw new Error(error);
      return result;
    }
    throw new Error(`${command} ended: ${complaints}`);
  }

  const withData = (job, convert) => (message) =>
    job.avro || message.data === null ? message : { ...message, data: convert(message.data) };
  const toText = (bytes) => bytes.toString('base64');
  const toBytes = (text) => Buffer.from(text, 'base64');
  return {
    send: (job) => ask({ ...job, action: 'send', messages: job.messages.map(withData(job, toText)) }),
    read: async (job) => (await ask({ ...job, action: 'read' })).map(withData(job, toBytes)),
    async stop() {
      child.kill('SIGKILL');
      await closed;
    },
  };
}

export async function startJavaPeer(url) {
  const source = fileURLToPath(new URL('pulsar-peer.java', import.meta.url));
  return startPeer('java', [...JAVA_OPTIONS, source, url], { CLASSPATH: await pulsarClasspath() });
}
