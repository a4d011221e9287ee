import { payload } from '../payload.js';

/** Divides evenly into batches of 100 on 16 partitions. */
const SENDS_AT_ONCE = 3200;

/** Publishes each distinct backlog once, with `fill(topic, backlog)`, and gives its topic. */
export function sharedBacklogs(prefix, fill) {
  const topics = new Map();
  return (backlog) => {
    const key = JSON.stringify(backlog);
    if (!topics.has(key)) {
      const topic = `${prefix}-${String(topics.size).padStart(2, '0')}`;
      topics.set(
        key,
        fill(topic, backlog).then(() => topic),
      );
    }
    return topics.get(key);
  };
}

/** The topics of a backlog that is spread over several streams, with names of one length. */
export function topicsOf(topic, streams) {
  if (streams === undefined) return [topic];
  return Array.from({ length: streams }, (_, index) => `${topic}-${String(index).padStart(2, '0')}`);
}

/** Publishes through a Millrace client, and closes it. Keys, if any, take turns. */
export async function publishBacklog(client, topic, { total, size, keys, sending }) {
  try {
    const producer = await client.createProducer({ topic, ...sending });
    const send = (index) => producer.send(payload(index, size), keys && { key: `key-${index % keys}` });
    for (let start = 0; start < total; start += SENDS_AT_ONCE) {
      const length = Math.min(SENDS_AT_ONCE, total - start);
      await Promise.all(Array.from({ length }, (_, at) => send(start + at)));
    }
  } finally {
    await client.close();
  }
}
