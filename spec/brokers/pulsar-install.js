// Fetches Pulsar's jars from Maven Central, once, and remembers where they are.
// PULSAR_VERSION, such as 3.0.0, picks another release than the one in the POM.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const POM = fileURLToPath(new URL('pulsar.pom.xml', import.meta.url));
const LIST_JARS = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath';
export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'millrace');

const VERSION = process.env.PULSAR_VERSION ? [`-Dpulsar.version=${process.env.PULSAR_VERSION}`] : [];

export const HOW_TO_INSTALL =
  'Pulsar needs Java 17 or later and Maven: run `apt-get install default-jdk-headless maven` or ' +
  '`brew install maven`, or set PULSAR_WS_URL and PULSAR_URL to a broker that you already have.';

export async function pulsarClasspath(pom = POM) {
  const digest = createHash('sha256')
    .update(readFileSync(pom))
    .update(VERSION.join())
    .digest('hex')
    .slice(0, 12);
  const list = join(CACHE, `pulsar-${digest}.classpath`);
  const jars = existsSync(list) && readFileSync(list, 'utf8');
  if (jars && jars.split(delimiter).every((jar) => existsSync(jar))) return jars;

  console.error('Fetching Pulsar with Maven. This takes a minute or two, once.');
  mkdirSync(CACHE, { recursive: true });
  const draft = `${list}.${process.pid}`;
  try {
    await promisify(execFile)('mvn', [
      '-B',
      '-q',
      '-f',
      pom,
      ...VERSION,
      LIST_JARS,
      `-Dmdep.outputFile=${draft}`,
    ]);
  } catch (error) {
    throw new Error(`Maven could not fetch Pulsar. ${HOW_TO_INSTALL}\n${error.stdout ?? ''}`, {
      cause: error,
    });
  }
  renameSync(draft, list);
  return readFileSync(list, 'utf8');
}
