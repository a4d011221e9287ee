/** Is asked before every call, and told when it has started. */
export interface Gate {
  /** If false, it asks for a drain when that may have changed. */
  allows(): boolean;
  started(): void;
  stop(): void;
}
