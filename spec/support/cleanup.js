const pending = [];

/** Runs `cleanup` after the current spec, last registered first. */
export function afterSpec(cleanup) {
  pending.push(cleanup);
}

export async function runCleanups() {
  const failures = [];
  while (pending.length > 0) {
    try {
      await pending.pop()();
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
}
