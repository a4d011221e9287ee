// A proxy before one real broker that reads what passes, so that a spec can count requests and falsify answers.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { ApiVersions, FindCoordinator, Metadata } from '../../../lib/protocols/kafka/wire/cluster-apis.js';
import { FrameSplitter } from '../../../lib/protocols/kafka/wire/frames.js';
import * as groupApis from '../../../lib/protocols/kafka/wire/group-apis.js';
import { Fetch, FetchById, OffsetForLeaderEpoch } from '../../../lib/protocols/kafka/wire/log-apis.js';
import { decode, encode } from '../../../lib/protocols/kafka/wire/types.js';
import { afterSpec } from '../../support/cleanup.js';
import { gate } from '../../support/waiting.js';
import { int } from './record-bytes.js';

const APIS = [
  ApiVersions,
  Metadata,
  FindCoordinator,
  Fetch,
  FetchById,
  OffsetForLeaderEpoch,
  ...Object.values(groupApis),
];
const CLIENT_ID_AT = 8;

const framed = (...parts) => Buffer.concat([int(4, Buffer.concat(parts).length), ...parts]);

/** `asking[name](request)` and `answering[name](answer, request)` may change what they are given. */
export async function startMeddler(url) {
  const target = new URL(url);
  const requests = Object.fromEntries(APIS.map(({ name }) => [name, []]));
  const meddler = { requests, asking: {}, answering: {} };
  const holds = {};
  /** Keeps these requests back until the function that it gives is called. */
  meddler.hold = (name) => {
    const { opened, open } = gate();
    holds[name] = opened;
    return open;
  };

  const server = createServer({ noDelay: true }, (client) => {
    const broker = connect({ host: target.hostname, port: target.port, noDelay: true });
    const asked = [];
    relay(client, broker, async (frame) => {
      const api = APIS.find(
        ({ key, version }) => key === frame.readInt16BE(0) && version === frame.readInt16BE(2),
      );
      const bodyAt = CLIENT_ID_AT + 2 + frame.readInt16BE(CLIENT_ID_AT);
      const request = api && decode(api.request, frame.subarray(bodyAt));
      asked.push({ api, request });
      if (api) requests[api.name].push(request);
      await holds[api?.name];
      if (!meddler.asking[api?.name]) return framed(frame);
      // Reading has made this null into text.
      if ('instanceId' in request) request.instanceId = null;
      meddler.asking[api.name](request);
      return framed(frame.subarray(0, bodyAt), encode(api.request, request));
    });
    relay(broker, client, (frame) => {
      const { api, request } = asked.shift();
      if (!api) return framed(frame);
      const answer = decode(api.answer, frame.subarray(4));
      for (const node of answer.brokers ?? [answer]) node.port &&= port;
      meddler.answering[api.name]?.(answer, request);
      return framed(frame.subarray(0, 4), encode(api.answer, answer));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const close = () => void server.close();
  afterSpec(close);
  return Object.assign(meddler, { close, url: `kafka://127.0.0.1:${port}` });
}

function relay(from, to, rewrite) {
  let last = Promise.resolve();
  const frames = new FrameSplitter((frame) => (last = last.then(async () => to.write(await rewrite(frame)))));
  from.on('data', (bytes) => frames.push(bytes));
  from.on('error', () => undefined); // 'close' follows
  from.on('close', () => last.then(() => to.destroy()));
}
