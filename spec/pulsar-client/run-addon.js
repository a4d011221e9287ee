// Runs the program that its parent names on the add-on at the given path, and answers with the result.
import { createRequire } from 'node:module';
import { runProgram } from './kit.js';
import { programs } from './programs/index.js';
import { signingIn } from './programs/signing-in.js';

const Pulsar = createRequire(import.meta.url)(process.argv[2]);

process.on('disconnect', () => process.exit());
process.on('message', ({ name, broker }) => {
  runProgram(programs[name] ?? signingIn[name], Pulsar, broker).then(
    (result) => process.send({ name, result }),
    (error) => process.send({ name, failure: error.stack }),
  );
});
