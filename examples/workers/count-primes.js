// The listener of cpu-workers.ts. It is plain JavaScript, because a worker thread loads it as it is.
import { threadId } from 'node:worker_threads';

/**
 * Returning acks and throwing retries, as on the main thread.
 * @param {import('millrace').WorkerMessage<{ limit: number }>} message
 */
export default function countPrimes({ value: { limit } }) {
  let count = 0;
  for (let number = 2; number < limit; number++) if (isPrime(number)) count++;
  console.log(`thread ${threadId}: ${count} primes below ${limit}`);
}

/** @param {number} number */
function isPrime(number) {
  for (let divisor = 2; divisor * divisor <= number; divisor++) if (number % divisor === 0) return false;
  return true;
}
