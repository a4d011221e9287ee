// Writes docs/api.md from the built declarations, so that a change to the public API shows in a diff. It fails if an
// export or a public member has no doc comment, or if a signature names a type that no entry point exports.
// With --check it writes nothing, and also fails if the page is out of date.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import prettier from 'prettier';
import { entryPoints } from './entry-points.js';

const PAGE = 'docs/api.md';
const INTRODUCTION = `# API reference

Every export of every entry point. \`npm run api\` generates this page from the doc comments in \`lib/\`.`;
const EXPORT = /^(?:\/\*\*(?<doc>.*?)\*\/\n)?export declare (?<code>(?:abstract )?\w+ (?<name>\w+).*)/s;
/** Other names for what is public: `Symbol.asyncDispose`, and pulsar-client's default export. */
const ALIASES = ['asyncDispose', 'Pulsar'];

const scratch = mkdtempSync(join(tmpdir(), 'millrace-api-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));
const declarationsOf = ({ path }) => resolve(`dist/${path}.d.ts`);

function configFor(entry) {
  const compilerOptions = { module: 'nodenext', lib: ['esnext', 'dom'], types: ['node'], skipLibCheck: true };
  return ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: resolve('.'),
      mainEntryPointFilePath: declarationsOf(entry),
      compiler: { overrideTsconfig: { compilerOptions, files: [declarationsOf(entry)] } },
      // Only a report looks for missing doc comments.
      apiReport: {
        enabled: true,
        reportFileName: 'report',
        reportFolder: scratch,
        reportTempFolder: scratch,
      },
      dtsRollup: { enabled: true, untrimmedFilePath: join(scratch, 'rollup.d.ts') },
      newlineKind: 'lf',
    },
  });
}

/** An entry point's exports by name, each with its declarations, and what API Extractor says of them. */
async function extract(entry, compilerState) {
  const messages = [];
  const messageCallback = (message) => messages.push(Object.assign(message, { handled: true }));
  Extractor.invoke(configFor(entry), { compilerState, localBuild: true, messageCallback });
  const exports = new Map();
  for (const statement of readFileSync(join(scratch, 'rollup.d.ts'), 'utf8').split('\n\n')) {
    const found = EXPORT.exec(statement.trim())?.groups;
    if (found) exports.set(found.name, [...(exports.get(found.name) ?? []), found]);
  }
  return { ...entry, exports, messages, values: await import(entry.name) };
}

function* problemsOf({ name: entry, messages }, entries) {
  for (const { messageId, text } of messages) {
    const [, name] = /"(.+?)"/.exec(text) ?? [];
    if (ALIASES.includes(name)) continue;
    const isExported = entries.some(({ exports }) => exports.has(name));
    if (messageId === 'ae-undocumented') yield `${entry}: ${name} has no doc comment`;
    if (messageId === 'ae-forgotten-export' && !isExported) yield `${entry}: no entry point exports ${name}`;
  }
}

function renderDeclaration({ doc = '', code }) {
  const shown = code
    .replace(/^ *(#private;|private .*)\n/gm, '')
    .replaceAll('Buffer_2', 'Buffer')
    .replaceAll('[asyncDispose]', '[Symbol.asyncDispose]');
  // Not marked `ts`, which in these docs means a whole module that compiles.
  return `${doc.replace(/^ *\* ?/gm, '').trim()}\n\n\`\`\`typescript\n${shown}\n\`\`\``;
}

function render(entries) {
  /** By the text of a section, since several entry points may export one thing. */
  const anchors = new Map();
  const headings = [];
  const sections = [];
  const contents = ['| Entry point | Values | Types |', '| - | - | - |'];
  for (const entry of entries) {
    const links = { values: [], types: [], repeated: [] };
    const fresh = [];
    const byKind = [...entry.exports].sort(([a], [b]) => (b in entry.values) - (a in entry.values));
    for (const [name, declarations] of byKind) {
      const kind = name in entry.values ? 'values' : 'types';
      const note =
        kind === 'types' && declarations[0].code.startsWith('class') ? ['Exported as a type only.'] : [];
      const section = [`### ${name}`, ...declarations.map(renderDeclaration), ...note].join('\n\n');
      const isRepeated = anchors.has(section);
      if (!isRepeated) {
        // A heading that came before, in any case, gets a number in its anchor.
        const earlier = headings.filter((heading) => heading === name.toLowerCase()).length;
        headings.push(name.toLowerCase());
        anchors.set(section, name.toLowerCase() + (earlier > 0 ? `-${earlier}` : ''));
        fresh.push(section);
      }
      for (const list of isRepeated ? [kind, 'repeated'] : [kind])
        links[list].push(`[${name}](#${anchors.get(section)})`);
    }
    const repeated = links.repeated.length > 0 ? [`Also exports ${links.repeated.join(', ')}.`] : [];
    sections.push(`## ${entry.name}`, ...repeated, ...fresh);
    contents.push(`| \`${entry.name}\` | ${links.values.join(', ')} | ${links.types.join(', ')} |`);
  }
  // Unaligned, so that a new export changes one line of the table and not all.
  const table = `<!-- prettier-ignore -->\n${contents.join('\n')}`;
  return [INTRODUCTION, table, ...sections].join('\n\n').replace(/\{@link (\S+)\}/g, '`$1`');
}

const { values: flags } = parseArgs({ options: { check: { type: 'boolean' } } });
const additionalEntryPoints = entryPoints.map(declarationsOf);
const compilerState = CompilerState.create(configFor(entryPoints[0]), { additionalEntryPoints });
const entries = await Promise.all(entryPoints.map((entry) => extract(entry, compilerState)));
const problems = new Set(entries.flatMap((entry) => [...problemsOf(entry, entries)]));
const page = await prettier.format(render(entries), {
  ...(await prettier.resolveConfig(PAGE)),
  filepath: PAGE,
});
if (!flags.check) writeFileSync(PAGE, page);
else if (readFileSync(PAGE, 'utf8') !== page)
  problems.add(`${PAGE} is out of date. If the change is meant, run: npm run api`);
for (const problem of problems) console.error(problem);
if (problems.size > 0) process.exitCode = 1;
