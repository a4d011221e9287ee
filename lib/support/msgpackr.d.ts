// This build of msgpackr has no `eval` and no native add-on, so it is the same everywhere. It ships no types,
// and the main build's lack two options.
declare module 'msgpackr/index-no-eval' {
  import { type Options, Packr as TypedPackr } from 'msgpackr';

  export class Packr extends TypedPackr {
    constructor(options: Omit<Options, 'int64AsType'> & { int64AsType: 'auto'; skipValues: unknown[] });
  }
}
