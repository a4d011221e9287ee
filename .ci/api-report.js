// Writes docs/api.md from the declarations of the entry points, so that a change to the public API shows in a diff.
// With --check it writes nothing, and fails if the page is out of date, if an export or a public member has no
// doc comment, or if a public signature names a type of ours that no entry point exports.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import prettier from 'prettier';
import ts from 'typescript';

const PAGE = 'docs/api.md';
const INTRODUCTION = `# API reference

Every export of every entry point. \`node .ci/api-report.js\` generates this page from the doc comments in \`lib/\`.`;

const { values: flags } = parseArgs({ options: { check: { type: 'boolean' } } });
const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const entryFiles = Object.entries(manifest.exports)
  .filter(([, target]) => target.import)
  .map(([path, target]) => [manifest.name + path.slice(1), resolve(target.import.replace(/js$/, 'd.ts'))]);

const declarations = emitDeclarations();
const program = programOfDeclarations();
const checker = program.getTypeChecker();
const entries = entryFiles.map(([name, file]) => ({ name, exports: exportsOf(name, file) }));
const exported = new Map(entries.flatMap((entry) => entry.exports).map(({ symbol, name }) => [symbol, name]));

const problems = new Set([...exported].flatMap(([symbol, name]) => [...problemsOf(symbol, name)]));
const page = await prettier.format(render(), { ...(await prettier.resolveConfig(PAGE)), filepath: PAGE });
if (!flags.check) {
  writeFileSync(PAGE, page);
} else if (!existsSync(PAGE) || readFileSync(PAGE, 'utf8') !== page) {
  problems.add(`${PAGE} is out of date. If the change is meant, run: node .ci/api-report.js`);
}
for (const problem of problems) console.error(problem);
if (flags.check && problems.size > 0) process.exitCode = 1;

// Reading

function compilerSettings() {
  const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
  return ts.parseJsonConfigFileContent(config, ts.sys, resolve('.'));
}

/** What the build would write, by path, so that the page never depends on an old dist/. */
function emitDeclarations() {
  const { fileNames, options } = compilerSettings();
  const files = new Map();
  ts.createProgram(fileNames, { ...options, noCheck: true, emitDeclarationOnly: true }).emit(
    undefined,
    (file, text) => files.set(resolve(file), text),
  );
  return files;
}

function programOfDeclarations() {
  const { options } = compilerSettings();
  const host = ts.createCompilerHost(options, true);
  const isBuilt = (file) => !relative(options.outDir, file).startsWith('..');
  host.readFile = (file) => (isBuilt(file) ? declarations.get(resolve(file)) : ts.sys.readFile(file));
  host.fileExists = (file) => (isBuilt(file) ? declarations.has(resolve(file)) : ts.sys.fileExists(file));
  host.directoryExists = (directory) => isBuilt(directory) || ts.sys.directoryExists(directory);
  return ts.createProgram({ rootNames: entryFiles.map(([, file]) => file), options, host });
}

function original(symbol) {
  return symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}

/** What exists at run time comes first, then the types, each by name. */
function exportsOf(entry, file) {
  const source = program.getSourceFile(file);
  if (!source) throw new Error(`The entry point ${entry} has no source in lib/`);
  return checker
    .getExportsOfModule(checker.getSymbolAtLocation(source))
    .map((alias) => {
      const symbol = original(alias);
      if (!symbol.declarations) throw new Error(`${entry} exports ${alias.name}, which is internal`);
      const isTypeOnly = alias.declarations.some(ts.isTypeOnlyImportOrExportDeclaration);
      return {
        name: alias.name,
        symbol,
        isValue: !isTypeOnly && (symbol.flags & ts.SymbolFlags.Value) !== 0,
      };
    })
    .sort((a, b) => b.isValue - a.isValue || a.name.localeCompare(b.name, 'en'));
}

function statementsOf(symbol) {
  return symbol.declarations.map((node) => (ts.isVariableDeclaration(node) ? node.parent.parent : node));
}

function membersOf(statement) {
  return (ts.isTypeAliasDeclaration(statement) ? statement.type : statement).members ?? [];
}

function isPrivate(member) {
  const isHashed = member.name !== undefined && ts.isPrivateIdentifier(member.name);
  return isHashed || (ts.getCombinedModifierFlags(member) & ts.ModifierFlags.Private) !== 0;
}

function docOf(node) {
  const comment = node.jsDoc?.at(-1)?.getText() ?? '';
  return comment
    .slice('/**'.length, -'*/'.length)
    .replace(/^ *\* ?/gm, '')
    .trim();
}

// Checking

function* problemsOf(symbol, name) {
  for (const statement of statementsOf(symbol)) {
    const where = relative('dist', statement.getSourceFile().fileName).replace(/d\.ts$/, 'ts');
    const subject = `lib/${where}: ${name}`;
    if (!docOf(statement)) yield `${subject} has no doc comment`;
    for (const member of membersOf(statement)) {
      if (isPrivate(member) || docOf(member)) continue;
      yield `${subject}.${member.name?.getText() ?? member.getFirstToken().getText()} has no doc comment`;
    }
    for (const type of typesNamedIn(statement)) {
      const isOurs = type.declarations?.some((node) =>
        declarations.has(resolve(node.getSourceFile().fileName)),
      );
      const isLocal = type.flags & (ts.SymbolFlags.TypeParameter | ts.SymbolFlags.FunctionScopedVariable);
      // A name without a declaration is one that @internal took away.
      if ((isOurs || !type.declarations?.length) && !isLocal && !exported.has(type)) {
        yield `${subject} names ${type.name}, which no entry point exports`;
      }
    }
  }
}

function typesNamedIn(node, found = []) {
  const name = ts.isExpressionWithTypeArguments(node)
    ? node.expression
    : (node.typeName ?? node.exprName ?? node.qualifier);
  if (name) {
    const symbol = checker.getSymbolAtLocation(name);
    const target = symbol && original(symbol);
    found.push(target?.declarations ? target : { name: name.getText(), flags: 0 });
  }
  ts.forEachChild(node, (child) => void typesNamedIn(child, found));
  return found;
}

// Writing

function signatureOf(statement) {
  const shown = membersOf(statement)
    .filter(isPrivate)
    .reduce((text, member) => text.replace(member.getFullText(), ''), statement.getText());
  return shown.replace(/^(export )?(declare )?/, '').replaceAll('[asyncDispose]', '[Symbol.asyncDispose]');
}

function renderExport({ name, symbol, isValue }) {
  const parts = statementsOf(symbol).map(
    // Not marked `ts`, which in these docs means a whole module that compiles.
    (statement) => `${docOf(statement)}\n\n\`\`\`typescript\n${signatureOf(statement)}\n\`\`\``,
  );
  if (!isValue && symbol.flags & ts.SymbolFlags.Value) parts.push('Exported as a type only.');
  return [`### ${name}`, ...parts].join('\n\n');
}

function render() {
  const anchors = new Map();
  const timesUsed = new Map();
  const sections = [];
  const contents = ['| Entry point | Values | Types |', '| - | - | - |'];
  for (const entry of entries) {
    sections.push(`## ${entry.name}`);
    const fresh = entry.exports.filter(({ symbol }) => !anchors.has(symbol));
    for (const { name, symbol } of fresh) {
      // Headings that differ only in case get a number in their anchor.
      const anchor = name.toLowerCase();
      const earlier = timesUsed.get(anchor) ?? 0;
      timesUsed.set(anchor, earlier + 1);
      anchors.set(symbol, earlier > 0 ? `${anchor}-${earlier}` : anchor);
    }
    const links = (some) => some.map(({ name, symbol }) => `[${name}](#${anchors.get(symbol)})`).join(', ');
    const repeated = entry.exports.filter((one) => !fresh.includes(one));
    if (repeated.length > 0) sections.push(`Also exports ${links(repeated)}.`);
    sections.push(...fresh.map(renderExport));
    const [values, types] = [true, false].map((kind) => entry.exports.filter((one) => one.isValue === kind));
    contents.push(`| \`${entry.name}\` | ${links(values)} | ${links(types)} |`);
  }
  // Unaligned, so that a new export changes one line of the table and not all.
  const table = `<!-- prettier-ignore -->\n${contents.join('\n')}`;
  return [INTRODUCTION, table, ...sections].join('\n\n').replace(/\{@link (\S+)\}/g, '`$1`');
}
