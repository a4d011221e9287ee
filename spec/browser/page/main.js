// Bundled as a user's code would be. The specs reach what it exposes through `page.evaluate`.
import { Client, MillraceError, Schema, ThreadPolicy } from 'millrace';
import { BatchQueue } from 'millrace/batch-queue';
import { jetstream } from 'millrace/jetstream';
import { pulsar } from 'millrace/pulsar';

const protocols = { native: () => undefined, jetstream, pulsar };

window.millrace = {
  Client,
  Schema,
  ThreadPolicy,
  BatchQueue,
  connect: ({ kind, protocol, ...options }) =>
    new Client({
      protocol: protocols[kind](protocol),
      reconnect: { minDelayMs: 5, maxDelayMs: 100 },
      ...options,
    }),
  /** The code and text of the MillraceError that `attempt` fails with. */
  async failure(attempt) {
    try {
      await attempt();
    } catch (error) {
      if (!(error instanceof MillraceError)) throw error;
      return { code: error.code, message: error.message };
    }
    throw new Error('It did not fail');
  },
  /** Runs in a timer, because the debugger's own calls are exempt from the page's policy. */
  evalResult: () =>
    new Promise((resolve) => setTimeout(resolve))
      .then(() => globalThis['eval']('"ran"'))
      .catch(({ name }) => name),
};
