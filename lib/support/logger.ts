import { type Check, invalid } from './options.js';

/** Where faults go that no promise or event handler takes. `console` and most logging libraries fit. */
export interface Logger {
  /** Connections made. */
  debug(message: string, detail?: unknown): void;
  /** Faults that were survived. */
  warn(message: string, detail?: unknown): void;
  /** Errors thrown by your code, and faults that closed a consumer or producer. */
  error(message: string, detail?: unknown): void;
}

const LEVELS = ['debug', 'warn', 'error'] as const;

export const consoleLogger: Logger = {
  debug: () => undefined,
  warn: (...line) => console.warn(...line),
  error: (...line) => console.error(...line),
};

const guardedLoggers = new WeakSet<object>();

/**
 * Accepts a logger, fills in missing levels, and gives one that never throws into its caller.
 * One that it gave before comes back unchanged, so that a line is prefixed once.
 */
export const logger: Check<Logger> = (value = consoleLogger, name) => {
  const given = Object(value) as Partial<Logger>;
  if (guardedLoggers.has(given)) return given as Logger;
  if (
    !LEVELS.some((level) => given[level]) ||
    LEVELS.some((level) => given[level] && typeof given[level] !== 'function')
  ) {
    throw invalid(name, 'an object with debug, warn and error methods', value);
  }
  const guarded =
    (level: keyof Logger) =>
    (message: string, ...detail: [unknown?]) => {
      const line = `millrace: ${message}`;
      try {
        (given[level] ? given : consoleLogger)[level]?.(line, ...detail);
      } catch (error) {
        console.error(line, ...detail, error);
      }
    };
  const result = { debug: guarded('debug'), warn: guarded('warn'), error: guarded('error') };
  guardedLoggers.add(result);
  return result;
};
