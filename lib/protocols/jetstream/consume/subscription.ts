import type { Source, Subscription, SubscriptionSpec } from '../../../seam/consuming.js';
import { MillraceError } from '../../../support/errors.js';
import { invalidOption, show } from '../../../support/options.js';
import { CursorFeed } from './cursor.js';
import type { StreamDelivery } from './delivery.js';
import { DurableSession } from './durable-session.js';
import { DurableFeed } from './durable.js';
import { type Feed, type FeedSpec, unsupported } from './feed.js';
import { checkSubject, overlap, resourceName } from '../names.js';
import { NatsSocket } from '../nats/connection.js';
import { CursorSession } from './session.js';
import { findSources, type Settings } from '../streams.js';

export function subscription(spec: SubscriptionSpec, settings: Settings): Subscription<StreamDelivery> {
  check(spec);
  const { topics, durable, name = '' } = spec;
  const durables = new Map<string, DurableFeed>();
  const cursors = new Map<string, CursorFeed>();
  /** Kept until a link gets far enough to tell the sink. */
  let isVoid = false;

  /** Gives a feed for each stream: the one from an earlier link, if there is one. */
  async function attach<F extends Feed>(
    socket: NatsSocket,
    known: Map<string, F>,
    create: (feedSpec: FeedSpec) => F,
  ): Promise<F[]> {
    const sources = await findSources(socket, topics, settings);
    return Promise.all(
      sources.map(async (source) => {
        const stream = source.stream.config.name;
        const feed = known.get(stream) ?? create({ ...spec, stream, keyHeader: settings.keyHeader });
        known.set(stream, feed);
        if (await feed.attach(socket, source)) isVoid = true;
        return feed;
      }),
    );
  }

  const source: Source<StreamDelivery> = {
    name: 'streams',
    async open(link, sink) {
      await link.renewToken();
      const socket = await NatsSocket.open(link, settings.auth, spec.consumerName);
      if (!durable) {
        return new CursorSession(
          socket,
          await attach(socket, cursors, (each) => new CursorFeed(each)),
          spec,
          sink,
        );
      }
      const feeds = await attach(socket, durables, (each) => new DurableFeed(name, each));
      if (isVoid || feeds.length < durables.size) {
        isVoid = false;
        for (const [stream, feed] of durables) {
          feed.held.voidAll();
          if (!feeds.includes(feed)) durables.delete(stream);
        }
        sink.reset();
        link.warn(
          new MillraceError('TOPIC_NOT_FOUND', `The durable ${name} was deleted, and has been made anew`),
        );
      }
      return new DurableSession(socket, feeds, spec, sink);
    },
  };
  return {
    resends: durable ? 'after-lease' : 'never',
    takesNacks: durable,
    grows: false,
    sources: () => Promise.resolve([source]),
  };
}

function check({ topics, name, type, durable, deadLetterTopic }: SubscriptionSpec): void {
  if (type === 'KeyShared') {
    throw unsupported(
      'JetStream does not route by key, as KeyShared needs. Use Failover, or a subject for each shard',
    );
  }
  if (type === 'Exclusive') {
    throw unsupported(
      'JetStream cannot turn a second consumer away, as Exclusive needs. Use Failover or Shared',
    );
  }
  if (type === 'Failover' && !durable)
    throw unsupported('Failover on JetStream needs a Durable subscription');
  if (durable) resourceName(name, 'subscription');
  for (const [at, topic] of topics.entries()) {
    checkSubject(topic, topics.length > 1 ? `topics[${at}]` : 'topic', true);
    const twin = topics.slice(0, at).find((earlier) => overlap(earlier, topic));
    if (twin) throw invalidOption(`topics must not overlap, as ${show(twin)} and ${show(topic)} do`);
  }
  if (deadLetterTopic === undefined) return;
  checkSubject(deadLetterTopic, 'deadLetter.topic', false);
  if (topics.some((topic) => overlap(topic, deadLetterTopic))) {
    throw invalidOption(
      `deadLetter.topic ${show(deadLetterTopic)} matches the topic: the consumer would receive its own dead letters`,
    );
  }
}
