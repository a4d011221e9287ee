// The browser's side runs here on `ws`, which has the same interface; spec/browser runs it in Chromium.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { availableParallelism } from 'node:os';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import { build } from 'esbuild';
import sinon from 'sinon';
import { WebSocket, WebSocketServer } from 'ws';
import { platform as browser } from '../../lib/platform/browser.js';
import { platform as node } from '../../lib/platform/node.js';
import { afterSpec } from '../support/cleanup.js';
import { range, until } from '../support/waiting.js';

function setGlobal(name, value) {
  const original = Object.getOwnPropertyDescriptor(globalThis, name);
  Object.defineProperty(globalThis, name, { value, configurable: true });
  afterSpec(() => (original ? Object.defineProperty(globalThis, name, original) : delete globalThis[name]));
}

async function serve(onRequest) {
  const server = createServer(onRequest);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterSpec(() => server.close().closeAllConnections());
  return { server, url: new URL(`http://127.0.0.1:${server.address().port}`) };
}

function dial(platform, { host }) {
  const seen = { opened: false, frames: [], ends: [] };
  const socket = platform.openSocket(
    { url: new URL(`ws://${host}`), maxFrameBytes: 100 },
    {
      heard() {},
      drained() {},
      opened: () => (seen.opened = true),
      frame: (bytes) => seen.frames.push([...bytes]),
      ended: (end) => seen.ends.push(end),
    },
  );
  afterSpec(() => socket.destroy());
  return { socket, seen, ended: () => until(() => seen.ends[0]) };
}

async function connect(platform) {
  const { server, url } = await serve();
  const accepted = once(new WebSocketServer({ server }), 'connection');
  const dialled = dial(platform, url);
  dialled.socket.send('dropped: not open yet');
  const [peer] = await accepted;
  afterSpec(() => peer.terminate());
  await until(() => dialled.seen.opened);
  return { ...dialled, peer };
}

for (const [name, platform] of Object.entries({ Node: node, browser })) {
  describe(`the ${name} platform`, () => {
    beforeEach(() => {
      setGlobal('WebSocket', WebSocket);
      setGlobal('navigator', { hardwareConcurrency: availableParallelism() });
    });

    it('describes itself', () => {
      expect(platform.cores()).to.equal(availableParallelism());
      expect([platform.isBrowser, !platform.startThread]).to.deep.equal(Array(2).fill(platform === browser));
    });

    it('takes turns and tells the time under fake timers', async () => {
      const before = platform.workClock();
      sinon.useFakeTimers();
      const callback = sinon.spy();
      platform.nextTurn(callback);
      await undefined;
      sinon.assert.notCalled(callback);
      await new Promise((resolve) => platform.nextTurn(resolve));
      expect(platform.workClock()).to.be.above(before);
    });

    it('carries text through UTF-8, a byte-order mark too', () => {
      const bytes = platform.encodeText('\ufeffé📦');
      expect(platform.decodeText(bytes)).to.equal('\ufeffé📦');
      expect(platform.decodeText(Uint8Array.of(0, ...bytes).subarray(1), 3, 5)).to.equal('é');
    });

    it('carries every byte through base64', () => {
      const encoded = platform.encodeBase64(Uint8Array.from(range(256)));
      expect(encoded).to.equal(Buffer.from(range(256)).toString('base64'));
      expect([...platform.decodeBase64(encoded)]).to.deep.equal(range(256));
    });

    it('makes views that share their bytes, and Buffers only in Node', () => {
      const bytes = new Uint8Array(4);
      const view = platform.view(bytes.buffer, 1, 2).fill(7);
      expect([[...bytes], platform.allocate(5).length]).to.deep.equal([[0, 7, 7, 0], 5]);
      for (const made of [
        view,
        platform.allocate(1),
        platform.encodeText('a'),
        platform.decodeBase64('YQ=='),
      ]) {
        expect(Buffer.isBuffer(made)).to.equal(platform === node);
      }
    });

    it('sends strings as text and bytes as binary, in order', async () => {
      const { socket, peer } = await connect(platform);
      const received = [];
      peer.on('message', (data, isBinary) => received.push(`${isBinary ? 'binary' : 'text'} ${data}`));
      socket.send(Uint8Array.of(0x61));
      socket.sendAll(['b', 'c']);
      await until(() => received.length === 3);
      expect(received).to.deep.equal(['binary a', 'text b', 'text c']);
    });

    it('sends frames of every length, whatever their header needs', async () => {
      const { socket, peer } = await connect(platform);
      const lengths = [...range(9), 125, 126, 127, 65_535, 65_536, 70_001];
      const sent = lengths.flatMap((length) => [randomBytes(length), 'é'.repeat(length)]);
      const received = [];
      peer.on('message', (data, isBinary) => received.push(isBinary ? data : String(data)));
      for (const frame of sent) socket.send(frame);
      socket.sendAll(range(3000).map(String));
      await until(() => received.length === sent.length + 3000);
      expect(isDeepStrictEqual(received, [...sent, ...range(3000).map(String)])).to.equal(true);
    });

    it('copies a run of bytes of any length, and touches no other', () => {
      for (const length of [...range(24), 255, 256, 257]) {
        const source = randomBytes(length + 9).subarray(1);
        const target = new Uint8Array(length + 9).subarray(2);
        platform.copyBytes(source, 5, 5 + length, target, 3);
        expect([...target]).to.deep.equal([0, 0, 0, ...source.subarray(5, 5 + length), 0, 0, 0, 0]);
        const whole = randomBytes(length + 1).subarray(1);
        platform.copyBytes(whole, 0, length, target, 3);
        expect([...target]).to.deep.equal([0, 0, 0, ...whole, 0, 0, 0, 0]);
      }
    });

    it('receives both as bytes', async () => {
      const { seen, peer } = await connect(platform);
      peer.send('é');
      peer.send(Uint8Array.of(1, 2));
      await until(() => seen.frames.length === 2);
      expect(seen.frames.map(String)).to.deep.equal(['195,169', '1,2']);
    });

    it('ends as malformed on a frame over the limit', async () => {
      const { seen, peer, ended } = await connect(platform);
      peer.send(new Uint8Array(101));
      expect(await ended()).to.include({ malformed: true });
      expect(seen.frames).to.deep.equal([]);
    });

    it('closes cleanly, and reports the end once', async () => {
      const { socket, seen, peer, ended } = await connect(platform);
      socket.close();
      expect((await once(peer, 'close'))[0]).to.equal(1000);
      expect((await ended()).reason).to.include('1000');
      socket.destroy();
      expect(seen.ends).to.have.length(1);
    });

    it('ends on destroy without waiting for the peer', async () => {
      const { socket, peer, ended } = await connect(platform);
      peer.pause();
      socket.destroy();
      expect((await ended()).malformed).not.to.equal(true);
    });

    it('makes an HTTP request, and gives any status', async () => {
      const { url } = await serve(async (request, response) => {
        response.writeHead(409).end(`${request.method} ${request.headers['x-note']} ${await text(request)}`);
      });
      const request = { method: 'PUT', url, headers: { 'x-note': 'note' }, body: 'é' };
      const response = await platform.http(request, undefined, new AbortController().signal);
      expect(response).to.include({ status: 409, body: 'PUT note é' });
    });

    it('abandons an HTTP request on its signal', async () => {
      const controller = new AbortController();
      const { url } = await serve(() => controller.abort());
      const error = await platform.http({ method: 'GET', url }, undefined, controller.signal).catch((e) => e);
      expect(error.name).to.equal('AbortError');
    });
  });
}

describe('the Node platform alone', () => {
  const get = (url) => node.http({ method: 'GET', url }, undefined, new AbortController().signal);

  it('gives the status that refused an upgrade', async () => {
    const { url } = await serve((_request, response) => response.writeHead(401).end());
    expect(await dial(node, url).ended()).to.include({ status: 401 });
  });

  it('follows no redirect', async () => {
    const { url } = await serve((_request, response) =>
      response.writeHead(307, { location: '/there' }).end(),
    );
    expect(await get(url)).to.include({ status: 307, location: '/there' });
  });

  it('refuses an HTTP body over 16 MiB', async () => {
    const { url } = await serve((_request, response) => response.end(Buffer.alloc(16 * 1024 * 1024 + 1)));
    expect(await get(url).catch((error) => error.message)).to.equal('the response is too large');
  });
});

describe('a browser bundle of BatchQueue', () => {
  it('runs, with nothing from Node in it', async () => {
    const source = (path) => fileURLToPath(new URL(`../../lib/${path}`, import.meta.url));
    const useBrowser = (bundler) =>
      bundler.onResolve({ filter: /^#platform$/ }, () => ({ path: source('platform/browser.ts') }));
    const { outputFiles } = await build({
      entryPoints: [source('batch-queue/index.ts')],
      plugins: [{ name: 'platform', setup: useBrowser }],
      ...{ bundle: true, platform: 'browser', format: 'esm', write: false },
    });
    expect(outputFiles[0].text).not.to.match(/node:|worker_threads|worker-main/);

    const { BatchQueue } = await import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
    const batch = await new Promise((consumer) => new BatchQueue({ consumer }).offer(1));
    expect(batch).to.deep.equal([1]);
  });
});
