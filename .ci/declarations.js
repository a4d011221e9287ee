// Cuts the compiler's declarations down to what the entry points reach, name by name. A file that holds one public
// type beside internal ones would otherwise make users' compilers read our internals, and the types of `ws`.
import { readFileSync } from 'node:fs';
import { posix } from 'node:path';
import ts from 'typescript';

/** The declaration file of a built module. */
export const declarationOf = (file) => posix.normalize(file).replace(/\.js$/, '.d.ts');

/** The new text of each declaration file that is reached, by path. */
export function publicDeclarations(entryFiles) {
  /** Each file's syntax tree, and its statements and import or export specifiers that stay. */
  const files = new Map();

  function open(path) {
    if (!files.has(path)) {
      const source = ts.createSourceFile(path, readFileSync(path, 'utf8'), ts.ScriptTarget.Latest, true);
      files.set(path, { source, parts: source.statements.flatMap(partsOf), kept: new Set() });
    }
    return files.get(path);
  }

  /** A name that the file does not declare is a global or a type parameter. */
  function keepName(path, name) {
    for (const part of open(path).parts) if (part.name?.text === name) keep(path, part);
  }

  function keepImported(path, from, name) {
    if (from.startsWith('.')) keepName(declarationOf(posix.join(posix.dirname(path), from)), name);
  }

  function keep(path, part) {
    const { kept } = open(path);
    if (kept.has(part)) return;
    kept.add(part);
    if (!ts.isImportOrExportSpecifier(part)) return keepReferences(path, part);
    const from = ts.findAncestor(part, ts.isStatement).moduleSpecifier?.text;
    const { text } = part.propertyName ?? part.name;
    if (from) keepImported(path, from, text);
    else keepName(path, text);
  }

  function keepReferences(path, node) {
    const reference = node.typeName ?? node.exprName ?? node.qualifier ?? node.expression;
    const name = reference?.getText().split('.')[0];
    if (ts.isImportTypeNode(node)) keepImported(path, node.argument.literal.text, name);
    else if (name) keepName(path, name);
    ts.forEachChild(node, (child) => keepReferences(path, child));
  }

  for (const path of entryFiles) {
    for (const part of open(path).parts) if (!ts.isImportSpecifier(part)) keep(path, part);
  }
  return new Map(Array.from(files, ([path, { source, kept }]) => [path, print(source, kept)]));
}

function specifiersOf(statement) {
  if (!ts.isImportDeclaration(statement) && !ts.isExportDeclaration(statement)) return undefined;
  // An import for side effects alone has no clause.
  if (ts.isImportDeclaration(statement) && !statement.importClause) return [];
  const list = statement.exportClause ?? statement.importClause?.namedBindings;
  if (list?.elements && !statement.importClause?.name) return list.elements;
  throw new Error(`${statement.getSourceFile().fileName}: use a list of names in ${statement.getText()}`);
}

/** The nodes of a statement that each bring one name. */
function partsOf(statement) {
  return [...(specifiersOf(statement) ?? statement.declarationList?.declarations ?? [statement])];
}

function print(source, kept) {
  const texts = source.statements.flatMap((statement) => {
    const parts = partsOf(statement).filter((part) => kept.has(part));
    if (parts.length === 0) return [];
    if (!specifiersOf(statement)) return statement.getFullText().trim();
    return statement
      .getText()
      .replace(/\{.*\}/s, () => `{ ${parts.map((part) => part.getText()).join(', ')} }`);
  });
  // Without an export list, a declaration file exports even what is not marked.
  return [...texts, 'export {};\n'].join('\n');
}
