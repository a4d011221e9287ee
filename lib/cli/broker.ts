import { startBroker } from '../broker/index.js';
import { HIGHEST_MAX_MESSAGE_BYTES } from '../broker/limits.js';
import { DEFAULT_PORT } from './broker-flags.js';
import type { Command } from './command.js';
import { tokenFrom, whenAborted, write } from './surroundings.js';

const LOOPBACK = /^(localhost|127(\.\d+){3}|::1)$/i;

export const broker: Command = {
  name: 'broker',
  summary: 'Run the embedded broker, and print its URL once it is listening',
  operands: [],
  flags: {
    '--port': { value: 'PORT', help: `Default ${DEFAULT_PORT}; 0 takes any free one` },
    '--host': { value: 'ADDRESS', help: 'Default 127.0.0.1, which only this machine can reach' },
    '--token': { value: 'TOKEN', help: 'What clients must give. MILLRACE_TOKEN keeps it out of ps' },
    '--allow-origin': { value: 'ORIGIN', help: 'Admit pages from there too. May be repeated', repeats: true },
    '--max-bytes': { value: 'N', help: 'How much to keep over all topics. Default 512 MiB' },
    '--max-message-bytes': { value: 'N', help: 'The largest payload. Default 5 MiB' },
  },
  notes: 'Messages are kept in memory only, and are gone when it ends.',

  async run(given, surroundings, status) {
    const host = given.text('--host');
    const token = given.text('--token') ?? tokenFrom(surroundings);
    const running = await startBroker({
      host,
      token,
      port: given.integer('--port', 0, 65_535) ?? DEFAULT_PORT,
      allowedOrigins: given.all('--allow-origin'),
      maxBytes: given.integer('--max-bytes', 1),
      maxMessageBytes: given.integer('--max-message-bytes', 1, HIGHEST_MAX_MESSAGE_BYTES),
    });
    try {
      if (host && !LOOPBACK.test(host) && !token)
        status.say('Anyone who can reach this port may publish and consume. Set MILLRACE_TOKEN');
      await write(surroundings.stdout, `${running.url}\n`);
      status.chat('The broker keeps messages in memory only. Ctrl-C stops it');
      await new Promise<void>((resolve) => whenAborted(surroundings.interrupt, resolve));
    } finally {
      await running.close();
    }
  },
};
