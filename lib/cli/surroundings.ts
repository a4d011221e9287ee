import type { Readable, Writable } from 'node:stream';

export type Output = Writable & { readonly isTTY?: boolean; readonly columns?: number };

/** All that the command takes from its process, so that it can also run inside another. */
export interface Surroundings {
  readonly stdin: Readable & { readonly isTTY?: boolean };
  readonly stdout: Output;
  readonly stderr: Output;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Aborts at the first Ctrl-C or SIGTERM. */
  readonly interrupt: AbortSignal;
}

/** An empty variable counts as unset, as it does for most commands. */
export function tokenFrom({ env }: Surroundings): string | undefined {
  return env.MILLRACE_TOKEN || undefined;
}

/** Calls `react` once the signal aborts, or now if it has. */
export function whenAborted(signal: AbortSignal, react: () => void): void {
  if (signal.aborted) react();
  else signal.addEventListener('abort', react, { once: true });
}

/** Resolves once the system has taken the bytes: with true, or with false if the reader has gone. */
export function write(stdout: Output, bytes: Uint8Array | string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    stdout.write(bytes, (error?: NodeJS.ErrnoException | null) => {
      if (!error) resolve(true);
      // Node gives its child processes sockets for pipes.
      else if (error.code === 'EPIPE' || error.code === 'ECONNRESET') resolve(false);
      else reject(new Error(`Cannot write to standard output: ${error.message}`));
    });
  });
}
