// JetStream does not say why a message came back, so a trial is recorded as a marker: a consumer that nobody
// pulls from, whose description counts the trials begun. It needs no stream of its own, and it expires.
import type { SubscriptionSpec, Trials } from '../../../seam/consuming.js';
import { createConsumer, deleteConsumer, findConsumer, NANOS_PER_MS } from '../api.js';
import type { StreamDelivery } from './delivery.js';
import { type Feed, unsupported } from './feed.js';
import { derivedName } from '../names.js';
import type { NatsSocket } from '../nats/connection.js';
import { streamOf } from '../streams.js';

const MARKER_LIFE_MS = 24 * 3600 * 1000;

export function markerTrials(
  socket: NatsSocket,
  feeds: Feed[],
  { name = '', deadLetterTopic = '' }: SubscriptionSpec,
): Trials<StreamDelivery> {
  let home: Promise<string | undefined> | undefined;

  /** Under other retention a consumer would keep messages alive, or be refused. */
  async function findHome(): Promise<string | undefined> {
    const own = feeds[0]?.streamInfo;
    const { config } =
      own?.config.retention === 'limits'
        ? own
        : await streamOf(socket, deadLetterTopic, { stream: undefined, createStream: false });
    if (config.retention === 'limits') return config.name;
    socket.link.warn(
      unsupported('Crashes are not counted. Put deadLetter.topic in a stream with limits retention'),
    );
    return undefined;
  }

  function markerStream(): Promise<string | undefined> {
    return (home ??= findHome().catch((error: unknown) => {
      home = undefined;
      throw error;
    }));
  }

  const markerOf = (delivery: StreamDelivery): string =>
    derivedName(`millrace-trial ${name} ${delivery.id()} ${delivery.publishTime()}`);

  return {
    mayHaveCrashed: (delivery) => delivery.redeliveryCount() > 0,
    async begin(delivery) {
      const stream = await markerStream();
      if (!stream) return 0;
      const marker = markerOf(delivery);
      const unfinished = Number((await findConsumer(socket, stream, marker))?.config.description) || 0;
      await createConsumer(socket, stream, marker, {
        durable_name: marker,
        description: String(unfinished + 1),
        ack_policy: 'explicit',
        deliver_policy: 'new',
        inactive_threshold: MARKER_LIFE_MS * NANOS_PER_MS,
      });
      return unfinished;
    },
    async end(delivery) {
      const stream = await markerStream();
      if (stream) await deleteConsumer(socket, stream, markerOf(delivery));
    },
  };
}
