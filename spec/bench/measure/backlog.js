import { consumeTopic } from './consuming.js';

/**
 * A case that drains a backlog: `warmUp` messages, then `count` measured ones, of `size` bytes and `keys` keys.
 * It may be spread over `streams` or `partitions`, and `sending` has the options of its producer.
 * `client` names a file in clients/, which gets the other fields, and whatever `extras()` gives.
 */
export function backlogCase({ warmUp, count, size = 100, keys, client = 'millrace', extras, ...fields }) {
  const { streams, partitions, sending } = fields;
  const backlog = ({ sized }) => ({
    total: sized(warmUp) + sized(count),
    size,
    keys,
    streams,
    partitions,
    sending,
  });
  return {
    ...fields,
    async prepare({ plan, broker }) {
      await extras?.();
      await broker.backlog(backlog(plan));
    },
    async measure(context) {
      const { plan, broker } = context;
      const topic = await broker.backlog(backlog(plan));
      const run = {
        ...fields,
        ...(await extras?.()),
        ...backlog(plan),
        client,
        topic,
        warmUp: plan.sized(warmUp),
      };
      return consumeTopic(run, context);
    },
  };
}
