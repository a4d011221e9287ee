import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { expect } from 'chai';
import { attempt, newProject, pinned, tarball, tool } from '../package/projects.js';
import { codeBlocks } from './start-guide.js';

describe('the test in the guide to Jest and Vitest', () => {
  const [{ code }, { code: imports }] = codeBlocks('docs/guides/test-runners.md');
  let project;
  before(async () => (project = await newProject(await tarball(), pinned('vitest'))));

  async function passes(file, text, ...command) {
    writeFileSync(join(project, file), text);
    const { code: status, stdout, stderr } = await attempt(project, ...command, file);
    expect(status, stdout + stderr).to.equal(0);
    expect(stripVTControlCharacters(stdout + stderr)).to.match(/Tests:? +1 passed/);
  }

  it('passes under Jest', () => passes('billing.test.js', code, tool('jest')));

  it('passes under Vitest, with the imports changed', () => {
    const text = imports + code.split('\n').slice(3).join('\n');
    return passes('billing-vitest.test.js', text, join(project, 'node_modules/.bin/vitest'), 'run');
  });
});
