import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { attempt, copyCheckout, root, run, TIMEOUT_MS } from './projects.js';

const REPORT = [process.execPath, '.ci/api-report.js'];

const CARELESS = `
interface Hidden {}
/** @internal */
export interface Stripped {}
export function bare(): void {}
/** Documented. */
export class Careless {
  #secret = 1;
  private quiet = 2;
  /** @internal */
  inner = 3;
  loud = 4;
  /** Documented. */
  leak(hidden: Hidden, stripped: Stripped): void {}
}`;

describe('the API report', function () {
  this.timeout(TIMEOUT_MS);

  it('is up to date, and everything in it is documented and exported', async () => {
    expect(await attempt(root, ...REPORT, '--check')).to.deep.equal({ code: 0, stdout: '', stderr: '' });
  });

  it('names each fault of a careless export, and shows only its public members', async () => {
    const copy = await copyCheckout();
    writeFileSync(join(copy, 'lib/careless.ts'), CARELESS);
    appendFileSync(join(copy, 'lib/index.ts'), "export { bare, Careless } from './careless.js';\n");

    const { code, stderr } = await attempt(copy, ...REPORT, '--check');
    expect(code).to.equal(1);
    expect(stderr.trim().split('\n')).to.include.members([
      'lib/careless.ts: bare has no doc comment',
      'lib/careless.ts: Careless.loud has no doc comment',
      'lib/careless.ts: Careless names Hidden, which no entry point exports',
      'lib/careless.ts: Careless names Stripped, which no entry point exports',
      'docs/api.md is out of date. If the change is meant, run: node .ci/api-report.js',
    ]);
    expect(stderr).not.to.match(/Careless\.(#|quiet|inner|leak)/);

    await run(copy, ...REPORT);
    const [shown] = /^class Careless \{.*?^\}/ms.exec(readFileSync(join(copy, 'docs/api.md'), 'utf8'));
    expect(shown).to.include('loud: number').and.include('leak(');
    expect(shown).not.to.match(/private|quiet|inner/);
  });
});
