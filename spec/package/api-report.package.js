import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { attempt, builtCheckout, copyCheckout, run, TIMEOUT_MS } from './projects.js';

const REPORT = [process.execPath, '.ci/api-report.js'];

const CARELESS = `
interface Hidden {}
export function bare(): void {}
/** Documented. */
export class Careless {
  #secret = 1;
  private quiet = 2;
  /** @internal */
  inner = 3;
  loud = 4;
  /** Documented. */
  leak(hidden: Hidden): void {}
}`;

describe('the API report', function () {
  this.timeout(TIMEOUT_MS);

  it('is up to date, and everything in it is documented and exported', async () => {
    expect(await attempt(await builtCheckout(), ...REPORT, '--check')).to.deep.equal({
      code: 0,
      stdout: '',
      stderr: '',
    });
  });

  it('names each fault of a careless export, and shows only its public members', async () => {
    const copy = await copyCheckout();
    writeFileSync(join(copy, 'lib/careless.ts'), CARELESS);
    appendFileSync(join(copy, 'lib/index.ts'), "export { bare, Careless } from './careless.js';\n");
    await run(copy, 'npm', 'run', 'build');

    const { code, stderr } = await attempt(copy, ...REPORT, '--check');
    expect(code).to.equal(1);
    expect(stderr.trim().split('\n')).to.include.members([
      'millrace: bare has no doc comment',
      'millrace: loud has no doc comment',
      'millrace: no entry point exports Hidden',
      'docs/api.md is out of date. If the change is meant, run: npm run api',
    ]);
    expect(stderr).not.to.match(/secret|quiet|inner|leak/);

    await attempt(copy, ...REPORT);
    const [shown] = /^class Careless \{.*?^\}/ms.exec(readFileSync(join(copy, 'docs/api.md'), 'utf8'));
    expect(shown).to.include('loud: number').and.include('leak(');
    expect(shown).not.to.match(/private|quiet|inner/);
  });
});
