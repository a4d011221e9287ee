import { clients } from './clients.js';
import { consuming } from './consuming.js';
import { encryption } from './encryption.js';
import { messages } from './messages.js';
import { producing } from './producing.js';
import { reading } from './reading.js';
import { settling } from './settling.js';

/** The programs for an open broker, by what it does. */
export const programs = {
  ...clients,
  ...messages,
  ...producing,
  ...consuming,
  ...settling,
  ...reading,
  ...encryption,
};
