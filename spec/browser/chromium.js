import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterSpec } from '../support/cleanup.js';

const COMMANDS = ['chromium', 'chromium-browser', 'google-chrome'];

/** A name for this machine that a broker does not know to be loopback. */
export const FOREIGN_HOST = 'mill.test';

/** The program at CHROMIUM_PATH, or else one on PATH, or else Playwright's own. */
export function findChromium(
  { CHROMIUM_PATH, PATH = '' } = process.env,
  fallback = chromium.executablePath(),
) {
  const onPath = PATH.split(delimiter).flatMap((folder) => COMMANDS.map((name) => join(folder, name)));
  const found = (CHROMIUM_PATH ? [CHROMIUM_PATH] : [...onPath, fallback]).find(existsSync);
  if (found) return found;
  throw new Error(
    `Chromium was not found ${CHROMIUM_PATH ? `at ${CHROMIUM_PATH}` : 'on PATH'}. Install it with ` +
      '`sudo apt-get install chromium` or `npx playwright-core install chromium`, or set CHROMIUM_PATH.',
  );
}

/** Runs Chromium around a suite. Gives a function that opens a page, on which any error fails the spec. */
export function useChromium() {
  let browser;
  before(async () => {
    const args = [`--host-resolver-rules=MAP ${FOREIGN_HOST} 127.0.0.1`];
    browser = await chromium.launch({ executablePath: findChromium(), args });
  });
  after(() => browser?.close());

  return async function openPage(url) {
    const page = await browser.newPage();
    const errors = [];
    page.on('pageerror', (error) => errors.push(error));
    page.on('console', (line) => {
      if (line.text().includes('Content Security Policy')) errors.push(new Error(line.text()));
    });
    afterSpec(async () => {
      await page.close();
      if (errors.length > 0) throw errors[0];
    });
    await page.goto(url);
    return page;
  };
}
