// Finds, and if allowed makes, the streams that hold topics. An existing stream is never altered.
import { MillraceError } from '../../support/errors.js';
import { invalidOption, show } from '../../support/options.js';
import { attempt, call, NO_STREAM, type StreamInfo } from './api.js';
import type { Authenticator } from './nats/auth.js';
import { derivedName, overlap } from './names.js';
import type { NatsSocket } from './nats/connection.js';

/** The options of `jetstream()`, checked. */
export interface Settings {
  readonly stream: string | undefined;
  readonly createStream: boolean;
  readonly keyHeader: string;
  readonly auth: Authenticator | undefined;
}

/** A stream, and the topics of a subscription that it holds. */
export interface Source {
  readonly stream: StreamInfo;
  readonly topics: string[];
}

const NAME_TAKEN = 10058;
const SUBJECTS_TAKEN = 10065;

export async function findSources(
  socket: NatsSocket,
  topics: readonly string[],
  settings: Settings,
): Promise<Source[]> {
  if (settings.stream) {
    return [{ stream: await namedStream(socket, settings.stream, topics, settings), topics: [...topics] }];
  }
  const sources = new Map<string, Source>();
  const held = await Promise.all(
    topics.map(async (topic) => ({ topic, stream: await streamOf(socket, topic, settings) })),
  );
  for (const { topic, stream } of held) {
    const source = sources.get(stream.config.name) ?? { stream, topics: [] };
    source.topics.push(topic);
    sources.set(stream.config.name, source);
  }
  return [...sources.values()];
}

/** The stream that stores what is published to `topic`. */
export async function streamOf(
  socket: NatsSocket,
  topic: string,
  { stream, createStream }: Pick<Settings, 'stream' | 'createStream'>,
): Promise<StreamInfo> {
  const lookUp = async (): Promise<string[]> =>
    (await call<{ streams: string[] | null }>(socket, 'STREAM.NAMES', { subject: topic })).streams ?? [];
  let names = await lookUp();
  if (names.length === 0 && createStream) {
    const created = await create(socket, stream ?? derivedName(topic), [topic]);
    if (created) return created;
    names = await lookUp();
  }
  const [name, another] = names;
  if (name === undefined) throw notHeld(topic, createStream ? stream : undefined);
  if (another) {
    throw invalidOption(
      `topic ${show(topic)} spans the streams ${names.join(', ')}. Give topics, each within one`,
    );
  }
  const info = await call<StreamInfo>(socket, `STREAM.INFO.${name}`);
  // Producers would make streams of their own for the rest of a wildcard, unseen. Only a wildcard matches a blank.
  const anyMatch = topic.replace('>', '*.*').replaceAll('*', ' ');
  if (createStream && !info.config.subjects?.some((subject) => overlap(subject, anyMatch))) {
    throw notHeld(topic, name);
  }
  return info;
}

async function namedStream(
  socket: NatsSocket,
  name: string,
  topics: readonly string[],
  { createStream }: Settings,
): Promise<StreamInfo> {
  const stream =
    (await attempt<StreamInfo>(socket, [NO_STREAM], `STREAM.INFO.${name}`)) ??
    (createStream ? await create(socket, name, topics) : undefined) ??
    (await call<StreamInfo>(socket, `STREAM.INFO.${name}`));
  // Newer servers accept a filter that can never match. Only a stream that copies or renames may hold anything.
  const { subjects = [], mirror, sources, subject_transform } = stream.config;
  const stray = topics.find((topic) => !subjects.some((subject) => overlap(subject, topic)));
  if (stray && !(mirror ?? sources ?? subject_transform)) throw notHeld(stray, name);
  return stream;
}

/** Gives undefined if another stream has the name or a subject. */
function create(
  socket: NatsSocket,
  name: string,
  subjects: readonly string[],
): Promise<StreamInfo | undefined> {
  return attempt(socket, [NAME_TAKEN, SUBJECTS_TAKEN], `STREAM.CREATE.${name}`, { name, subjects });
}

function notHeld(topic: string, stream: string | undefined): MillraceError {
  return new MillraceError(
    'TOPIC_NOT_FOUND',
    stream
      ? `The stream ${stream} does not hold ${show(topic)}. Add it to the stream's subjects`
      : `No stream holds ${show(topic)}. Create one, or use jetstream({ createStream: true })`,
  );
}
