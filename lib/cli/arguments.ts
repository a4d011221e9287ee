// Reads a command line. Errors quote names but never values, since a misplaced one may be a credential.
import { nearest } from '../support/spelling.js';
import { SECRET_FLAGS } from './broker-flags.js';
import type { Command } from './command.js';
import { Given, UsageError } from './given.js';

export type Request =
  | { readonly wants: 'version' }
  | { readonly wants: 'help'; readonly command: Command | undefined }
  | { readonly wants: 'run'; readonly command: Command; readonly given: Given };

/** What other tools call our commands and flags. */
const SYNONYMS = new Map([
  ['serve', 'broker'],
  ['server', 'broker'],
  ['start', 'broker'],
  ['produce', 'publish'],
  ['send', 'publish'],
  ['subscribe', 'consume'],
  ['sub', 'consume'],
  ['tail', 'consume'],
  ['backlog', 'stats'],
  ['lag', 'stats'],
  ['info', 'stats'],
  ['replay', 'redrive'],
  ['requeue', 'redrive'],
  ['retry', 'redrive'],
  ['--server', '--url'],
  ['--broker', '--url'],
  ['--host', '--url'],
  ['--port', '--url'],
  ['--group', '--subscription'],
  ['--durable', '--subscription'],
  ['--limit', '--count'],
  ['--max-messages', '--count'],
  ['--offset', '--from'],
  ['-n', '--count'],
  ['--count', '--limit'],
  ['--since', '--from'],
  ['--filter', '--match'],
  ['--follow', '--watch'],
  ['--username', '--user'],
  ['--ca', '--tls-ca'],
  ['--cacert', '--tls-ca'],
  ['--cert', '--tls-cert'],
  ['--js-domain', '--domain'],
]);

export function parseArguments(argv: readonly string[], commands: readonly Command[]): Request {
  const [first = '', ...rest] = argv;
  const named = (name: string | undefined): Command | undefined =>
    commands.find((each) => each.name === name);
  const command = named(first);
  const flags = argv.includes('--') ? argv.slice(0, argv.indexOf('--')) : argv;
  if (first === 'help') return { wants: 'help', command: named(rest[0]) };
  if (flags.includes('--help') || flags.includes('-h')) return { wants: 'help', command };
  if (flags.includes('--version') || first === '-v') return { wants: 'version' };
  if (command) return { wants: 'run', command, given: readArguments(rest, command) };
  const names = commands.map(({ name }) => name);
  if (!isPlainName(first) || first.startsWith('-'))
    throw new UsageError(`Start with a command: ${names.join(', ')}. See millrace --help`);
  throw new UsageError(`There is no command ${first}${didYouMean(first, names)} See millrace --help`);
}

function readArguments(words: string[], command: Command): Given {
  const given = new Given();
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (word === '--') given.operands.push(...words.splice(0));
    else if (/^-./s.test(word)) readFlag(word, words, command, given);
    else given.operands.push(word);
  }
  const { name, operands } = command;
  const usage = `Usage: ${['millrace', name, ...operands].join(' ')} [flags]`;
  const missing = operands[given.operands.length];
  if (
    given.operands.some((word) => /^(wss?|nats|tls|pulsar(\+ssl)?):\/\//i.test(word)) &&
    '--url' in command.flags
  )
    throw new UsageError(`Give the broker's address with --url. ${usage}`);
  if (missing && !missing.startsWith('[')) throw new UsageError(`${missing} is missing. ${usage}`);
  if (given.operands.length > operands.length) throw new UsageError(`Too many arguments. ${usage}`);
  return given;
}

/** Takes the flag's value from `following`, unless it comes after an equals sign. */
function readFlag(word: string, following: string[], command: Command, given: Given): void {
  const [name = '', attached] = word.split(/=(.*)/s);
  const flag = command.flags[name];
  if (!flag) throw unknownFlag(name, command);
  if (given.has(name) && !flag.repeats) throw new UsageError(`${name} is given twice`);
  if (flag.value === undefined) {
    if (attached !== undefined) throw new UsageError(`${name} takes no value`);
    given.add(name, '');
    return;
  }
  const value = attached ?? (following[0]?.startsWith('--') ? undefined : following.shift());
  if (!value) throw new UsageError(`${name} needs a value: ${name} ${flag.value}`);
  given.add(name, value);
}

function unknownFlag(word: string, { name, flags, operands }: Command): UsageError {
  const known = Object.keys(flags);
  // A short flag may have its value attached.
  const flag = word.startsWith('--') || known.includes(`-${word}`) ? word : word.slice(0, 2);
  const operand = flag.slice(2).toUpperCase();
  let advice = didYouMean(flag, [...known, '--help', '--version']);
  const variable = '--url' in flags && SECRET_FLAGS.get(flag);
  if (variable) advice = `; set ${variable} instead.`;
  else if (operands.includes(operand) || operands.includes(`[${operand}]`))
    advice = `; write millrace ${name} ${operands.join(' ')}.`;
  const what = isPlainName(flag) ? `flag ${flag}` : 'such flag';
  return new UsageError(`${name} has no ${what}${advice} See millrace ${name} --help`);
}

/** Ends a sentence, with a suggestion if a name is close. */
function didYouMean(word: string, known: string[]): string {
  const bare = (name: string): string => name.replace(/^-+/, '');
  const meant =
    known.find((name) => name === SYNONYMS.get(word)) ??
    known.find((name) => bare(name).startsWith(bare(word))) ??
    nearest(word, known);
  return meant === undefined ? '.' : `; did you mean ${meant}?`;
}

function isPlainName(word: string): boolean {
  return /^(--oauth2)?[a-z_-]{1,24}$/i.test(word);
}
