// A user's project in a temporary folder, with the built package installed in it.
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import manifest from '../../package.json' with { type: 'json' };

export const root = fileURLToPath(new URL('../..', import.meta.url));

export function createProject() {
  if (!existsSync(join(root, 'dist'))) throw new Error('The package is not built. Run `npm run build`.');
  const folder = mkdtempSync(join(tmpdir(), 'millrace-browser-'));
  const installed = (name) => join(folder, 'node_modules', name);
  for (const name of ['package.json', 'dist']) {
    cpSync(join(root, name), installed(`millrace/${name}`), { recursive: true });
  }
  for (const name of Object.keys(manifest.dependencies)) {
    mkdirSync(dirname(installed(name)), { recursive: true });
    symlinkSync(join(root, 'node_modules', name), installed(name));
  }
  return { folder, remove: () => rmSync(folder, { recursive: true }) };
}
