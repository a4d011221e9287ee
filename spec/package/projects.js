// A copy of the checkout, and users' projects that install it. All are in one temporary directory, made on first
// use, so that building and installing never touch the working tree.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';

/** Installing from git installs every development dependency, and builds. */
export const TIMEOUT_MS = 600_000;

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));
export const manifest = readJson(root, 'package.json');
/** A program of our development dependencies. */
export const tool = (name) => join(root, 'node_modules', '.bin', name);

function memoized(make) {
  let made;
  return () => (made ??= make());
}

const scratch = memoized(() => {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-package-'));
  process.on('exit', () => rmSync(directory, { recursive: true, force: true }));
  return directory;
});

export const emptyFolder = () => mkdtempSync(join(scratch(), 'folder-'));

/** Resolves with `{ code, stdout, stderr }` once the command has ended. */
export async function attempt(cwd, command, ...args) {
  const child = spawn(command, args, { cwd, stdio: ['ignore', 'pipe', 'pipe'], timeout: TIMEOUT_MS / 2 });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => (output[stream] += text));
  }
  const [code, signal] = await once(child, 'close');
  return { ...output, code: code ?? signal };
}

/** The standard output of a command that must succeed. */
export async function run(cwd, ...command) {
  const { code, stdout, stderr } = await attempt(cwd, ...command);
  expect(code, `${command.join(' ')}\n${stdout}${stderr}`).to.equal(0);
  return stdout.trim();
}

/** A new repository whose one commit holds the working tree, with our node_modules linked in. */
export async function copyCheckout() {
  const copy = emptyFolder();
  const files = await run(root, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0')) {
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(copy, file));
  }
  const settings = ['user.name=spec', 'user.email=spec@example.invalid', 'commit.gpgsign=false'];
  await run(copy, 'git', 'init');
  await run(copy, 'git', 'add', '.');
  await run(copy, 'git', ...settings.flatMap((setting) => ['-c', setting]), 'commit', '-m', 'Copy');
  symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
  return copy;
}

/** A copy in which `npm pack` has run, and so the build. */
export const builtCheckout = memoized(async () => {
  const copy = await copyCheckout();
  await run(copy, 'npm', 'pack', '--pack-destination', scratch());
  return copy;
});

/** The path of what `npm pack` makes. */
export async function tarball() {
  await builtCheckout();
  return join(scratch(), `${manifest.name}-${manifest.version}.tgz`);
}

/** An empty project, but for the fixtures, in which `npm install` has run with these arguments. */
export async function newProject(...args) {
  const project = emptyFolder();
  writeFileSync(join(project, 'package.json'), '{ "private": true }\n');
  cpSync(join(root, 'spec/package/fixtures'), project, { recursive: true });
  await run(project, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', ...args);
  return project;
}

/** `name@version`, at the version that we develop with. */
export const pinned = (name) => `${name}@${readJson(root, 'node_modules', name, 'package.json').version}`;
