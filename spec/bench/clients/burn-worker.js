import { burn } from './burn.js';

const rounds = Number(process.env.BURN_ROUNDS);

export default (message) => burn(rounds, message.data[0]);
