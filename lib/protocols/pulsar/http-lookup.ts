import type { Link } from '../../seam/link.js';
import { MillraceError } from '../../support/errors.js';
import { show } from '../../support/options.js';
import { AdminHttp, type Authorization } from './http.js';
import { parseFields } from './json.js';
import type { Topic } from './names.js';

/** Asks the HTTP port at the link's address for the `pulsar://` or `pulsar+ssl://` address of a topic's broker. */
export async function lookUpOverHttp(
  link: Link,
  topic: Topic,
  isSecure: boolean,
  authorization: Authorization,
): Promise<string> {
  await link.renewToken();
  // Lookups lie beside the admin API.
  const request = { path: `../../lookup/v2/topic/${topic.path}` };
  const { body } = await new AdminHttp(link, undefined, authorization).demand(
    `to look up ${show(topic.name)}`,
    request,
  );
  const url = parseFields(body)[isSecure ? 'brokerUrlTls' : 'brokerUrl'];
  const scheme = isSecure ? 'pulsar+ssl://' : 'pulsar://';
  if (typeof url === 'string' && url.startsWith(scheme)) return url;
  throw new MillraceError('PROTOCOL_ERROR', `The lookup of ${show(topic.name)} gave no ${scheme} address`);
}
