import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

const base = ['support', 'scheduling', 'batch-queue'];
const core = [...base, 'seam', 'transport'];

/** The folders of lib/ that each folder may import from. Imports run one way, so there are no cycles. */
const layers = {
  platform: [],
  support: [],
  scheduling: ['support'],
  'batch-queue': ['support', 'scheduling'],
  seam: ['support'],
  transport: ['support', 'seam'],
  'protocols/native': ['support', 'seam'],
  'protocols/pulsar': ['support', 'seam'],
  'protocols/jetstream': ['support', 'seam'],
  schema: ['support'],
  producer: [...core, 'schema'],
  consumer: [...core, 'schema', 'producer'],
  broker: ['support', 'protocols/native/frames'],
};
const nodeOnly = ['lib/platform/{node,worker}*.ts', 'lib/broker/**', 'lib/cli/**'];

function importRule(folder, allowed, files = '*.ts') {
  const toLib = '\\.\\./'.repeat(folder.split('/').length);
  const patterns = [
    {
      regex: `^(?!${toLib}(${[...allowed, '$'].join('|')})/)\\.\\./`,
      message: `lib/${folder} may import from: ${allowed.join(', ') || 'nothing else in lib'}.`,
    },
  ];
  return { files: [`lib/${folder}/${files}`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
}

const importRules = [
  ...Object.entries(layers).map(([folder, allowed]) => importRule(folder, allowed)),
  // Worker threads sit behind #platform only to stay out of browser bundles, and build on the base like the rest.
  importRule('platform', ['support', 'scheduling'], 'worker-*.ts'),
];

export default defineConfig(
  { ignores: ['dist', 'coverage'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['spec/**'], languageOptions: { globals: globals.mocha } },
  { files: ['examples/dashboard/**', 'spec/browser/**'], languageOptions: { globals: globals.browser } },
  { files: ['examples/**/*.ts'], extends: [typescript.configs.strict] },
  {
    files: ['lib/**/*.ts'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
    },
  },
  importRules,
  {
    files: ['lib/**/*.ts'],
    ignores: nodeOnly,
    rules: {
      'no-restricted-globals': ['error', 'Buffer', 'process', 'setImmediate'],
      '@typescript-eslint/no-restricted-imports': [
        'error',
        { patterns: [{ regex: '^(ws$|node:)', message: 'This file also runs in browsers: use #platform.' }] },
      ],
    },
  },
);
