import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { classifyNames } from '../../.ci/internal-names.js';
import { root } from './project.js';

const FILES = {
  'index.ts': `
    import './inner.js';
    import './protocols/wire.js';
    interface Options { keptNested: { keptDeeper: number }; keptCallback(result: { keptArgument: number }): void }
    export class Thing {
      keptMethod(options: Options): Promise<{ keptResult: number }[]> {
        options.keptCallback({ keptArgument: 1 });
        return Promise.resolve([{ keptResult: options.keptNested.keptDeeper }]);
      }
      /** @internal */
      shortHidden(): void {}
    }
    export const defaults: Options = { keptNested: { keptDeeper: 1 }, keptCallback() {} };`,
  'inner.ts': `
    class Inner {
      shortField = 1;
      shortMethod(): void {}
      keptInString = 1;
      toJSON(): void {}
      push(): void {}
    }
    interface Plain { shortMember: number }
    interface Sent { keptSent: { keptSentDeeper: number } }
    interface Parsed { keptParsed: number }
    interface Spread { keptSpread: number }
    interface Returned { keptReturned: number }
    interface Wrapped { keptWrapped: number }
    const returned: Returned = { keptReturned: 1 };
    const wrapped: Wrapped = { keptWrapped: 1 };
    const giveAway = (): unknown => returned;
    const bag: Record<string, unknown> = { wrapped };
    const plain: Plain = { shortMember: 1 };
    const sent: Sent = { keptSent: { keptSentDeeper: 1 } };
    const fallback: Parsed = { keptParsed: 0 };
    const spread: Spread = { keptSpread: 1 };
    const table: Record<string, number> = { keptInTable: 1 };
    const untyped = { keptUntyped: 1 };
    JSON.stringify([sent]);
    const { keptParsed } = JSON.parse('{}') as Parsed;
    structuredClone(1, { ...spread });
    (Symbol as { keptOnGlobal?: symbol }).keptOnGlobal;
    new Set<Plain>().add(plain);
    'keptInString' in new Inner();
    [1].push(2);
    export {};`,
  'protocols/wire.ts': `
    interface Frame { keptOnWire: number }
    export const frame: Frame = { keptOnWire: 1 };`,
};

describe('The names that the browser build shortens', () => {
  it('are those that no user, wire or platform can see, and no others', () => {
    const folder = mkdtempSync(join(tmpdir(), 'millrace-names-'));
    try {
      mkdirSync(join(folder, 'lib/protocols'), { recursive: true });
      cpSync(join(root, 'tsconfig.json'), join(folder, 'tsconfig.json'));
      for (const [name, code] of Object.entries(FILES)) writeFileSync(join(folder, 'lib', name), code);
      const { internal } = classifyNames(`${folder}/lib`, [`${folder}/lib/index.ts`], []);
      expect(internal).to.have.members(['shortHidden', 'shortField', 'shortMethod', 'shortMember']);
    } finally {
      rmSync(folder, { recursive: true });
    }
  });
});
