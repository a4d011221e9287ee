import type { SeekTarget } from '../index.js';
import { UsageError } from './given.js';

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$/i;
/** As `--json` prints `publishTime`. */
const EPOCH_MILLISECONDS = /^\d{13}$/;
/** No broker's ids look like a word, a number, or a date or a duration in another spelling. */
const NOT_AN_ID = /^[A-Z]?[a-z]+$|^-?\d+[smhd]?$|^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?![\da-f])|\s/;
const EXAMPLE = '2026-01-31T09:30:00Z';

/** Reads the value of `--from`. */
export function startPosition(given: string): SeekTarget {
  const text = given.trim();
  if (/^earliest$/i.test(text)) return 'Earliest';
  if (/^latest$/i.test(text)) return 'Latest';
  if (EPOCH_MILLISECONDS.test(text)) return new Date(Number(text));
  const [, day, time, zone] = ISO_TIME.exec(text.toUpperCase()) ?? [];
  if (day) return timeOf(day, time, zone);
  if (!NOT_AN_ID.test(text)) return { messageId: text };
  throw new UsageError(
    `--from must be one of earliest, latest, a time such as ${EXAMPLE}, or a message's id`,
  );
}

function timeOf(day: string, time: string | undefined, zone: string | undefined): Date {
  if (time && !zone)
    throw new UsageError(
      `--from needs a zone after its time: Z for UTC, as in ${EXAMPLE}, or one such as +02:00`,
    );
  const offset =
    !zone || zone === 'UTC'
      ? 'Z'
      : zone.replace(/(\d\d):?(\d*)/, (_, hours: string, minutes: string) => `${hours}:${minutes || '00'}`);
  const date = new Date(`${day}T${time ?? '00:00'}${offset}`);
  // The parser takes 30 February for a day in March.
  if (Number.isNaN(date.getTime()) || !new Date(day).toISOString().startsWith(day))
    throw new UsageError(
      '--from names a day or a time that does not exist. Write year, month and day in that order',
    );
  return date;
}
