#!/usr/bin/env node
// The `millrace` command's entry: the only file that knows of the process.
import { createWriteStream, fstatSync } from 'node:fs';
import { constants } from 'node:os';
import { run } from './run.js';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** Under `npx` one Ctrl-C arrives twice, from the terminal and from npm. */
const ECHO_MS = 250;

const interrupt = new AbortController();
let first: NodeJS.Signals | undefined;
let isPastEcho = false;

/** Dies of the signal itself, which is what tells a shell to stop the loop or script around this command. */
function dieOf(signal: NodeJS.Signals): void {
  process.removeAllListeners(signal);
  if (process.platform !== 'win32') process.kill(process.pid, signal);
  // Reached as process 1 of a container, which no signal kills by default.
  process.exit(128 + constants.signals[signal]);
}

for (const signal of SIGNALS) {
  process.on(signal, () => {
    if (isPastEcho) dieOf(signal);
    first ??= signal;
    setTimeout(() => (isPastEcho = true), ECHO_MS);
    interrupt.abort();
  });
}

const exitCode = await run(process.argv.slice(2), {
  get stdin() {
    // Node would give an empty stream.
    if (fstatSync(0).isDirectory()) throw new Error('Cannot read standard input: it is a directory');
    return process.stdin;
  },
  // For a file, process.stdout takes a short write on a full disk for a whole one, which would then be acked.
  stdout: fstatSync(1).isFile() ? createWriteStream('', { fd: 1, autoClose: false }) : process.stdout,
  stderr: process.stderr,
  env: process.env,
  interrupt: interrupt.signal,
});
if (first && exitCode === 0) dieOf(first);
// A write that a stalled reader never takes would keep the process alive.
else if (first) process.exit(exitCode);
else process.exitCode = exitCode;
