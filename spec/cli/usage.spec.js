import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { parseArguments } from '../../lib/cli/arguments.js';
import { UsageError } from '../../lib/cli/given.js';
import { broker } from '../../lib/cli/broker.js';
import { consume } from '../../lib/cli/consume.js';
import { publish } from '../../lib/cli/publish.js';
import { expectError, millrace } from './rig.js';

const commands = [broker, publish, consume];
const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

describe('the command line', () => {
  it('prints the version of the package', async () => {
    const out = `${JSON.parse(read('package.json')).version}\n`;
    expect(await millrace(['--version'])).to.deep.equal({ code: 0, out, err: '' });
  });

  it('prints help on standard output, however it is asked for', async () => {
    for (const argv of [['--help'], ['-h'], ['help']]) {
      const { code, out } = await millrace(argv);
      expect([code, out.split('\n')[0]]).to.deep.equal([0, 'Usage: millrace COMMAND [flags]']);
    }
    for (const argv of [
      ['consume', '--help'],
      ['help', 'consume'],
      ['consume', 'x', '--wrong', '-h'],
    ]) {
      expect((await millrace(argv)).out).to.match(/^Usage: millrace consume TOPIC \[flags\]/);
    }
  });

  it('keeps the released flags, each in the help and the manual', async () => {
    const client = ['--url', '--protocol', '--create-stream', '--creds'];
    const released = {
      broker: ['--port', '--host', '--token', '--allow-origin', '--max-bytes', '--max-message-bytes'],
      publish: ['--key-field', ...client],
      consume: ['--subscription', '--from', '--count', '--json', ...client],
    };
    for (const [name, flags] of Object.entries(released)) {
      const { out } = await millrace([name, '--help']);
      expect(out.match(/(?<=^ {2})--[\w-]+/gm)).to.deep.equal(flags);
      for (const flag of flags) expect(read('docs/command.md')).to.include(`\`${flag}`);
    }
  });

  const misuses = [
    ['', 'Start with a command: broker, publish, consume'],
    ['--url ws://127.0.0.1:1 consume t', 'Start with a command'],
    ['pubish t', 'did you mean publish?'],
    ['subscribe t', 'did you mean consume?'],
    ['consume', 'TOPIC is missing. Usage: millrace consume TOPIC'],
    ['consume a b', 'Too many arguments'],
    ['consume t ws://127.0.0.1:1', "Give the broker's address with --url"],
    ['consume t --subscripton s', 'no flag --subscripton; did you mean --subscription?'],
    ['consume t --sub=s', 'did you mean --subscription?'],
    ['consume t -n5', 'no flag -n; did you mean --count?'],
    ['consume t -json', 'no flag -json; did you mean --json?'],
    ['consume t --port 1', 'did you mean --url?'],
    ['consume --topic t', 'write millrace consume TOPIC.'],
    ['publish t --file f', 'write millrace publish TOPIC [FILE].'],
    ['publish t --key id', 'did you mean --key-field?'],
    ['publish t --token x', 'set MILLRACE_TOKEN instead'],
    ['consume t --count', '--count needs a value: --count N'],
    ['consume t --subscription --json', '--subscription needs a value'],
    ['consume t --subscription=', '--subscription needs a value'],
    ['consume t --count -1', '--count must be a whole number of 0 or more'],
    ['consume t --count 1e3', '--count must be a whole number'],
    ['consume t --count 1 --count 2', '--count is given twice'],
    ['consume t --json=no', '--json takes no value'],
    ['consume t --from start', '--from must be one of earliest, latest'],
    ['consume t --protocol nats', '--protocol must be one of native, pulsar, jetstream'],
    ['consume t --create-stream', '--create-stream needs --protocol jetstream'],
    ['consume t --url localhost:6690', '--url must be a ws:// or wss:// URL'],
    ['consume t --url nats://localhost --protocol pulsar', 'jetstream'],
    ['consume t --url pulsar://localhost --protocol jetstream', 'pulsar'],
    [
      'consume t --protocol jetstream --creds no-such-file',
      '--creds must name a file that can be read (ENOENT)',
    ],
    ['consume t --protocol jetstream --creds LICENSE', '--creds must name a .creds file'],
    ['consume t --protocol jetstream --creds LICENSE --url ws://a:b@127.0.0.1:1', 'not both'],
    ['consume \x1b', 'TOPIC must be a string that is not empty and has no control characters'],
    ['broker --port 70000', '--port must be a whole number from 0 to 65535'],
    ['broker --allow-origin *', '--allow-origin must be an origin'],
  ];
  for (const [line, text] of misuses) {
    it(`exits with 2 and one line of advice for ${JSON.stringify(line)}`, async () => {
      expectError(await millrace(line.split(' ').filter(Boolean)), 2, text);
    });
  }

  it('never repeats a credential that was given in the wrong place', async () => {
    const lines = [
      'S3CRET',
      'broker S3CRET',
      'broker -tS3CRET',
      'broker --tokenS3CRET',
      'broker --tokn=S3CRET',
    ];
    lines.push('--token=S3CRET broker', 'consume t --token=S3CRET', 'publish t ws://u:S3CRET@127.0.0.1:1');
    lines.push(
      'consume t --url http://u:S3CRET@127.0.0.1:1',
      'consume t --protocol jetstream --creds S3CRET',
    );
    for (const line of lines) {
      const { code, out, err } = await millrace(line.split(' '));
      expect([code, (out + err).includes('S3CRET')], line).to.deep.equal([2, false]);
    }
  });

  it('takes what follows -- as operands', () => {
    const { given } = parseArguments(['publish', '--key-field=a=b', '--', '--help', '-'], commands);
    expect([given.operands, given.text('--key-field')]).to.deep.equal([['--help', '-'], 'a=b']);
  });

  it('reads any words, or refuses them as a misuse', () => {
    const known = commands.flatMap(({ flags }) => Object.keys(flags));
    const word = fc.oneof(fc.constantFrom(...known, '-', '--', '', '--__proto__', '--=', '-='), fc.string());
    const property = fc.property(fc.constantFrom(...commands), fc.array(word), (command, words) => {
      try {
        expect(parseArguments([command.name, ...words], commands).wants).to.be.oneOf([
          'run',
          'help',
          'version',
        ]);
      } catch (error) {
        expect(error).to.be.instanceOf(UsageError);
      }
    });
    fc.assert(property, { seed: 6690, numRuns: 500 });
  });
});
