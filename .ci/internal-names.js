// Finds the property names that nothing outside lib/ can see, so that the browser build may shorten them.
// A name is shortened everywhere or nowhere, and one doubt anywhere keeps it. It is kept if it is:
// - reachable from an entry point's public types;
// - used on a type that lib/ did not declare, or in an object literal that no type of ours describes;
// - data in a type that a protocol declares, since that may describe JSON on the wire;
// - data in a value that is handed over as, or taken from, something without a shape, such as `unknown`;
// - never set by lib/, so that it must come from outside;
// - spelled in a string, or called by the language itself.
import { posix } from 'node:path';
import ts from 'typescript';

const CALLED_BY_THE_LANGUAGE = [
  'then',
  'toJSON',
  'toString',
  'valueOf',
  'next',
  'return',
  'throw',
  'handleEvent',
];
const { Any, Unknown, NonPrimitive, TypeParameter } = ts.TypeFlags;

/** Whether a node is a value that is passed, returned, assigned or put in a literal. */
function isHandedOver(node) {
  const { parent } = node;
  if (!parent || !ts.isExpression(node)) return false;
  if (ts.isCallOrNewExpression(parent)) return node !== parent.expression;
  if (ts.isBinaryExpression(parent)) return node === parent.right;
  if (ts.isVariableDeclaration(parent)) return node === parent.initializer && parent.type !== undefined;
  if (ts.isArrowFunction(parent)) return node === parent.body;
  return (
    node === parent.initializer ||
    ts.isReturnStatement(parent) ||
    ts.isArrayLiteralExpression(parent) ||
    ts.isShorthandPropertyAssignment(parent)
  );
}

/** `lib` is the folder, with forward slashes. Gives the internal names, the most used first, and every name in use. */
export function classifyNames(lib, entryFiles, otherFiles) {
  const { config } = ts.readConfigFile(posix.join(lib, '../tsconfig.json'), ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, posix.dirname(lib));
  const paths = { '#platform': [`${lib}/platform/browser.ts`] };
  const program = ts.createProgram([...entryFiles, ...otherFiles], { ...options, types: [], paths });
  const checker = program.getTypeChecker();
  const uses = new Map();
  const defined = new Set();
  const kept = new Set(CALLED_BY_THE_LANGUAGE);

  const isIn = (folder, node) => node.getSourceFile().fileName.startsWith(`${folder}/`);
  const isOurs = (symbol) => symbol?.declarations?.every((node) => isIn(lib, node)) ?? false;
  const isMarkedInternal = (symbol) => symbol.getJsDocTags().some(({ name }) => name === 'internal');
  const isPrivate = (symbol) =>
    symbol.declarations?.some((node) => ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Private);
  const isFunction = (type) => type.getNonNullableType().getCallSignatures().length > 0;
  const members = (type) => (type?.isUnion() ? type.types.flatMap(members) : type ? [type] : []);
  const propertiesNamed = (type, name) =>
    members(type).flatMap((member) => checker.getApparentType(member).getProperty(name) ?? []);

  /** Keeps the names in a type, and in all that it holds. With `throughCalls`, in what its functions take and give. */
  function keepAllOf(type, throughCalls, seen = new Set()) {
    if (!type || seen.has(type)) return;
    seen.add(type);
    const follow = (next) => keepAllOf(next, throughCalls, seen);
    if (type.flags & TypeParameter) return follow(type.getConstraint());
    if (type.isUnionOrIntersection()) return type.types.forEach(follow);
    if (!(type.flags & ts.TypeFlags.Object)) return;
    if (type.objectFlags & ts.ObjectFlags.Reference) checker.getTypeArguments(type).forEach(follow);
    for (const index of checker.getIndexInfosOfType(type)) follow(index.type);
    for (const property of type.getProperties()) {
      if (property.name.startsWith('#') || (property.declarations && !isOurs(property))) continue;
      const isMethod = property.flags & ts.SymbolFlags.Method;
      if (throughCalls ? isMarkedInternal(property) || isPrivate(property) : isMethod) continue;
      kept.add(property.name);
      follow(checker.getTypeOfSymbol(property));
    }
    if (!throughCalls) return;
    for (const signature of [...type.getCallSignatures(), ...type.getConstructSignatures()]) {
      if (signature.getJsDocTags().some(({ name }) => name === 'internal')) continue;
      follow(signature.getReturnType());
      for (const parameter of signature.parameters) follow(checker.getTypeOfSymbol(parameter));
    }
  }

  const isShapeless = (type) =>
    members(type).some(
      (member) =>
        member.flags & (Any | Unknown | NonPrimitive) ||
        (member.flags & ts.TypeFlags.Object &&
          !isFunction(member) &&
          !member.getProperties().some(isOurs) &&
          (checker.isArrayType(member)
            ? isShapeless(member.getNumberIndexType())
            : !(member.objectFlags & ts.ObjectFlags.Reference))),
    );

  /** The properties that a name in the code stands for. */
  function meaningsOf(node, name) {
    if (ts.isPropertyAccessExpression(node)) {
      return propertiesNamed(checker.getTypeAtLocation(node.expression), name);
    }
    if (ts.isBindingElement(node)) return propertiesNamed(checker.getTypeAtLocation(node.parent), name);
    if (!ts.isObjectLiteralExpression(node.parent)) return [checker.getSymbolAtLocation(node.name)];
    // Where the type is inferred from the literal itself, as by `fields({ ... })`, nothing describes it.
    const described = propertiesNamed(checker.getContextualType(node.parent), name);
    return described.filter((property) => !property.declarations?.includes(node));
  }

  function noteName(node) {
    const isProperty = ts.isBindingElement(node)
      ? ts.isObjectBindingPattern(node.parent) && !node.dotDotDotToken
      : ts.isPropertyAccessExpression(node) || ts.isClassElement(node) || ts.isObjectLiteralElement(node);
    const name = isProperty && (node.propertyName ?? node.name);
    if (!name || !ts.isIdentifier(name)) return;
    uses.set(name.text, (uses.get(name.text) ?? 0) + 1);
    if (ts.isClassElement(node) || ts.isObjectLiteralElement(node)) defined.add(name.text);
    const meanings = meaningsOf(node, name.text);
    if (meanings.length === 0 || !meanings.every(isOurs)) kept.add(name.text);
  }

  function noteCrossing(node) {
    if (ts.isAsExpression(node)) {
      const asserted = checker.getTypeAtLocation(node);
      if (!isShapeless(checker.getTypeAtLocation(node.expression))) return;
      keepAllOf(asserted);
      for (const { name } of members(asserted).flatMap((member) => member.getProperties())) kept.add(name);
    } else if (ts.isSpreadAssignment(node)) {
      const target = checker.getContextualType(node.parent);
      if (!target || isShapeless(target)) keepAllOf(checker.getTypeAtLocation(node.expression));
    } else if (isHandedOver(node) && isShapeless(checker.getContextualType(node))) {
      keepAllOf(checker.getTypeAtLocation(node));
    }
  }

  function visit(node) {
    if (ts.isStringLiteralLike(node) && !ts.isLiteralTypeNode(node.parent)) kept.add(node.text);
    if (ts.isPropertySignature(node) && isIn(`${lib}/protocols`, node)) {
      if (!isFunction(checker.getTypeAtLocation(node))) kept.add(node.name.text);
    }
    noteName(node);
    noteCrossing(node);
    ts.forEachChild(node, visit);
  }

  for (const file of program.getSourceFiles()) if (isIn(lib, file)) visit(file);
  for (const file of entryFiles) {
    for (const exported of checker.getExportsOfModule(
      checker.getSymbolAtLocation(program.getSourceFile(file)),
    )) {
      const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
      keepAllOf(checker.getTypeOfSymbol(symbol), true);
      keepAllOf(checker.getDeclaredTypeOfSymbol(symbol), true);
    }
  }

  const internal = [...uses.keys()].filter((name) => defined.has(name) && !kept.has(name));
  return { internal: internal.sort((a, b) => uses.get(b) - uses.get(a)), taken: [...uses.keys(), ...kept] };
}
