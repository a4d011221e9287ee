/** Is asked before every call, and told when it has started. */
export interface Gate {
  /** If false, it asks for a drain when that may have changed. */
  allows(): boolean;
  started(): void;
  stop(): void;
}

/** One gate that stands for two, either of which may be missing. */
export function bothGates(first: Gate | undefined, second: Gate | undefined): Gate | undefined {
  if (!first || !second) return first ?? second;
  return {
    allows: () => first.allows() && second.allows(),
    started() {
      first.started();
      second.started();
    },
    stop() {
      first.stop();
      second.stop();
    },
  };
}
