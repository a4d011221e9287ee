// Counts a subscription's backlog without a consumer of its own: through the admin API if there is one.
import type { Link } from '../../../seam/link.js';
import { MillraceError } from '../../../support/errors.js';
import { show } from '../../../support/options.js';
import { Admin } from '../admin.js';
import type { Topic } from '../names.js';
import type { Cluster } from './cluster.js';
import { Probe } from './consume/probe.js';
import { partitionsOf } from './consume/topics.js';
import { isRefusal } from './errors.js';

interface Means {
  readonly link: Link;
  readonly cluster: Cluster;
  readonly adminUrl: string | undefined;
}

export async function countBacklog(
  { link, cluster, adminUrl }: Means,
  topic: Topic,
  subscription: string,
): Promise<number> {
  if (adminUrl === undefined) return probeBacklog(link, cluster, topic, subscription);
  await link.renewToken();
  return new Admin(link, adminUrl, () => cluster.authenticator.httpAuthorization(link)).backlog(
    topic,
    subscription,
  );
}

async function probeBacklog(
  link: Link,
  cluster: Cluster,
  topic: Topic,
  subscription: string,
): Promise<number> {
  const count = async (partition: Topic): Promise<number | undefined> => {
    const probe = new Probe(link, cluster, partition, subscription);
    return (await probe.exists()) ? probe.backlog() : undefined;
  };
  const counts = await Promise.all((await partitionsOf(link, cluster, topic, false)).map(count)).catch(
    (error: unknown) => {
      if (!isRefusal(error, 'ConsumerBusy')) throw error;
      throw new MillraceError(
        'UNSUPPORTED',
        `${show(subscription)} has consumers that are not Shared, so only Pulsar's admin API can count its ` +
          'backlog. Give its address in pulsar({ adminUrl }), or call backlog() on the consumer',
        { cause: error },
      );
    },
  );
  const known = counts.filter((found) => found !== undefined);
  if (known.length > 0) return known.reduce((sum, found) => sum + found);
  throw new MillraceError('TOPIC_NOT_FOUND', `${show(topic.name)} has no subscription ${show(subscription)}`);
}
