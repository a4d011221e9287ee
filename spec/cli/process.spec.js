// The built command, as a process with real pipes, files and signals.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { afterSpec } from '../support/cleanup.js';
import { openClient } from '../support/clients.js';
import { numbers, texts } from '../support/stage.js';
import { until } from '../support/waiting.js';
import { lines, openDesk, scratchFile } from './rig.js';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Runs a line of bash, in which $millrace is the command. */
function shell(line, variables) {
  const child = spawn('bash', ['--norc', '-c', line], {
    env: { PATH: process.env.PATH, millrace: MAIN, ...variables },
  });
  const seen = { out: '', err: '' };
  child.stdout.on('data', (text) => (seen.out += text));
  child.stderr.on('data', (text) => (seen.err += text));
  afterSpec(() => child.kill('SIGKILL'));
  return { child, seen, ended: once(child, 'close').then(([code, signal]) => ({ code, signal, ...seen })) };
}

describe('the millrace process', () => {
  const padded = numbers(4000).map((text) => text.padEnd(100, '.'));
  const CONSUME = '"$millrace" consume orders --subscription work --url $url';

  it('runs the broker until SIGTERM, and then dies of that signal', async () => {
    const { child, seen, ended } = shell('exec "$millrace" broker --port 0');
    await until(() => seen.out.startsWith('ws://'));
    child.kill('SIGTERM');
    expect(await ended).to.include({ signal: 'SIGTERM', err: '' });
  });

  it('also runs from its source, with no build', async () => {
    const desk = await openDesk();
    const source = fileURLToPath(new URL('../../lib/cli/main.ts', import.meta.url));
    const line =
      'echo one | node --conditions=millrace-source --import tsx "$source" publish orders --url $url';
    expect(await shell(line, { source, url: desk.broker.url }).ended).to.include({ code: 0 });
    const consumer = await openClient({ url: desk.broker.url }).subscribe({
      topic: 'orders',
      subscription: 'work',
    });
    expect((await consumer.receive()).text()).to.equal('one');
  }).timeout(60_000);

  it('refuses a directory as standard input', async () => {
    const { broker } = await openDesk();
    const { code, err } = await shell('"$millrace" publish orders --url $url < /', { url: broker.url }).ended;
    expect([code, err]).to.deep.equal([1, 'millrace: Cannot read standard input: it is a directory\n']);
  });

  it('ends quietly under head, and leaves the rest in order', async () => {
    const desk = await openDesk();
    await desk.fill(padded);
    const result = await shell(`set -o pipefail; ${CONSUME} | head -n 2`, { url: desk.broker.url }).ended;
    expect(result).to.include({ code: 0, out: lines(padded.slice(0, 2)), err: '' });
    const left = texts(await desk.left());
    expect(left).not.to.be.empty;
    expect(left).to.deep.equal(padded.slice(-left.length));
  });

  it('acks nothing that a full disk cut short', async () => {
    const desk = await openDesk();
    await desk.fill(padded.slice(0, 20));
    const file = scratchFile();
    const { code, err } = await shell(`ulimit -f 1; exec ${CONSUME} --count 20 > "$file"`, {
      url: desk.broker.url,
      file,
    }).ended;
    expect([code, err]).to.deep.equal([
      1,
      'millrace: Cannot write to standard output: EFBIG: file too large, write\n',
    ]);
    expect(20 - desk.stats().backlog).to.be.at.most(readFileSync(file, 'utf8').split('\n').length - 1);
  });

  it('closes in order at one Ctrl-C, even if it arrives twice, while it reads a silent pipe', async () => {
    const desk = await openDesk();
    const line = 'exec "$millrace" publish orders <(echo a; exec cat 2>&-) --url $url';
    const { child, ended } = shell(line, { url: desk.broker.url });
    await until(async () => (await desk.left()).length === 1);
    child.kill('SIGINT');
    child.kill('SIGTERM');
    const { signal, err } = await ended;
    expect(err).to.match(/^millrace: Interrupted. Published 1 message/);
    expect(signal).to.be.oneOf(['SIGINT', 'SIGTERM']);
  });

  it('ends at a second Ctrl-C without waiting for the broker', async () => {
    const desk = await openDesk();
    const { child, seen, ended } = shell(`exec ${CONSUME}`, { url: desk.broker.url });
    await desk.fill(['a']);
    await until(() => seen.out && desk.stats().backlog === 0);
    desk.broker.faults.stallConnections();
    await until(() => !child.kill('SIGINT'), { everyMs: 50 });
    // Had it waited, it would have reported that the broker gave no answer.
    expect(await ended).to.include({ signal: 'SIGINT', err: '' });
  });
});
