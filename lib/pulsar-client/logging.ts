// As in pulsar-client, a process has one log handler, and each client a level of its own.
import { describeError } from '../support/errors.js';
import type { Logger } from '../support/logger.js';
import { invalid } from '../support/options.js';

declare enum Level {
  DEBUG = 0,
  INFO = 1,
  WARN = 2,
  ERROR = 3,
}

const LEVEL_NAMES = ['DEBUG', 'INFO', 'WARN', 'ERROR'];

/** How serious a line of the log is. */
export type LogLevel = Level;
/** The levels by name. `LogLevel.toString(level)` gives the name of one. */
export const LogLevel = {
  ...Object.fromEntries(LEVEL_NAMES.map((name, level) => [name, level])),
  toString: (level: number) => LEVEL_NAMES[level],
} as unknown as typeof Level & { toString(level?: LogLevel): string };

/** `file` is always `'millrace'`, and `line` 0. */
export type LogHandler = (level: LogLevel, file: string, line: number, message: string) => void;

let handler: LogHandler | undefined;

/** @internal */
export function setLogHandler(given: unknown): void {
  if (given !== null && typeof given !== 'function')
    throw invalid('The log handler', 'a function or null', given);
  handler = (given as LogHandler | null) ?? undefined;
}

/**
 * One client's log. Without a handler, warnings and errors go to the console.
 * @internal
 */
export class Log implements Logger {
  readonly #leastLevel: number;

  constructor(leastLevel: number = LogLevel.INFO) {
    this.#leastLevel = leastLevel;
  }

  debug(message: string): void {
    this.#write(LogLevel.DEBUG, message);
  }

  info(message: string): void {
    this.#write(LogLevel.INFO, message);
  }

  warn(message: string): void {
    this.#write(LogLevel.WARN, message);
  }

  error(message: string, cause?: unknown): void {
    this.#write(LogLevel.ERROR, message, cause);
  }

  #write(level: LogLevel, message: string, cause?: unknown): void {
    if ((level as number) < this.#leastLevel) return;
    // Lines from Millrace's own client come with the prefix.
    const line = message.replace(/^millrace: /, '');
    try {
      if (handler) handler(level, 'millrace', 0, line);
      else if (level >= LogLevel.WARN)
        console.error('millrace: %s', line, ...(cause === undefined ? [] : [cause]));
    } catch (error) {
      console.error(`The log handler threw (${describeError(error)}) on this line: ${message}`);
    }
  }
}
