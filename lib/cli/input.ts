import { close, createReadStream, fstatSync, open } from 'node:fs';
import { Socket } from 'node:net';
import { addAbortSignal, type Readable } from 'node:stream';
import { getSystemErrorMap, promisify } from 'node:util';
import { describeError } from '../support/errors.js';
import { type Line, LineSplitter } from './line-splitter.js';

/** Opens a file for `readLines`. Destroying the stream closes it. */
export async function openFile(path: string): Promise<Readable> {
  const unreadable = (reason: string): Error =>
    new Error(`Cannot read ${path}: ${reason}. Give a file with one message a line, or pipe the messages in`);
  const fd = await promisify(open)(path, 'r').catch((error: unknown) => {
    const { errno = 0 } = error as NodeJS.ErrnoException;
    throw unreadable(getSystemErrorMap().get(errno)?.[1] ?? describeError(error));
  });
  const stats = fstatSync(fd);
  if (stats.isDirectory()) {
    await promisify(close)(fd);
    throw unreadable('it is a directory');
  }
  // A file stream's read of a silent pipe, such as the shell's <(command), could not be cancelled.
  return stats.isFIFO() ? new Socket({ fd, writable: false }) : createReadStream('', { fd });
}

/** Gives the lines chunk by chunk, and ends early, without the unfinished line, once `stop` aborts. */
export async function* readLines(input: Readable, stop: AbortSignal): AsyncGenerator<Iterable<Line>> {
  const splitter = new LineSplitter();
  try {
    for await (const chunk of addAbortSignal(stop, input)) yield splitter.push(chunk as Buffer);
  } catch (cause) {
    if (!stop.aborted) throw new Error(`Cannot read the input: ${describeError(cause)}`, { cause });
  }
  if (!stop.aborted) yield splitter.end();
}
