import { MillraceError } from '../support/errors.js';
import { type Check, rule } from '../support/options.js';
import { isThenable } from '../support/promises.js';

/** What a Standard Schema validator answers: a value, or why there is none. */
export type ValidationResult<T> =
  | { readonly value: T; readonly issues?: undefined }
  | {
      readonly issues: readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
      }[];
    };

/** Any validator that follows Standard Schema version 1, as those of zod, Valibot and ArkType do. */
export interface Validator<Output = unknown, Input = unknown> {
  /** The part of the standard that Millrace uses. */
  readonly '~standard': {
    readonly version: 1;
    readonly validate: (value: unknown) => ValidationResult<Output> | Promise<ValidationResult<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

const ISSUES_SHOWN = 3;

/** @internal */
export const validator: Check<Validator> = rule(
  'a Standard Schema validator, such as a zod schema',
  (value) => typeof (value as Partial<Validator> | null)?.['~standard']?.validate === 'function',
);

/**
 * Gives the validator's output, or a promise of it if the validator is asynchronous. Fails with DECODE_FAILED.
 * @internal
 */
export function validate(against: Validator, value: unknown): unknown {
  const outcome = against['~standard'].validate(value);
  return isThenable(outcome) ? Promise.resolve(outcome).then(outputOf) : outputOf(outcome);
}

function outputOf(outcome: ValidationResult<unknown>): unknown {
  if (!outcome.issues) return outcome.value;
  const shown = outcome.issues.slice(0, ISSUES_SHOWN).map(({ message, path = [] }) => {
    const where = path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.');
    return where ? `${where}: ${message}` : message;
  });
  throw new MillraceError('DECODE_FAILED', `The payload does not fit the schema: ${shown.join('; ')}`, {
    cause: outcome.issues,
  });
}
