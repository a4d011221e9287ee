// An ESLint rule that holds each file of lib/ to its layer. The layers are in eslint.config.js.
import { posix, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';

const lib = fileURLToPath(new URL('../lib', import.meta.url));
const IMPORTS =
  'ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration, TSImportType';

const isWithin = (path, part) => path === part || path.startsWith(`${part}/`);

/** The longest of `layers` that holds `path`, which has no extension. A file at the top is in `.` by default. */
function layerOf(path, layers) {
  const [longest] = Object.keys(layers)
    .filter((layer) => isWithin(path, layer))
    .sort((a, b) => b.length - a.length);
  return longest ?? (path.includes('/') ? undefined : '.');
}

export const importRule = {
  meta: { schema: [{ type: 'object' }] },
  create(context) {
    const [layers] = context.options;
    const file = relative(lib, context.filename).replaceAll(sep, '/').replace(/\.ts$/, '');
    const layer = layerOf(file, layers);
    if (!layer) {
      const message = `lib/${posix.dirname(file)} is not among the layers in eslint.config.js.`;
      return { Program: (node) => context.report({ node, message }) };
    }
    const message = `lib/${layer} may import from: ${layers[layer].join(', ') || 'nothing else in lib'}.`;
    return {
      [IMPORTS]({ source }) {
        if (!/^(\.|millrace\b)/.test(source?.value)) return;
        const target = posix.join(posix.dirname(file), source.value).replace(/\.js$/, '');
        const isAllowed =
          source.value.startsWith('.') && [layer, ...layers[layer]].includes(layerOf(target, layers));
        if (!isAllowed) context.report({ node: source, message });
      },
    };
  },
};
