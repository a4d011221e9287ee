/** How much a MessagePack value may hold. */
export interface Outline {
  /** Arrays and maps inside one another. */
  readonly maxNesting: number;
  readonly maxValues: number;
}

const MAX_PAYLOAD_NESTING = 100;
export const PAYLOAD_OUTLINE: Outline = { maxNesting: MAX_PAYLOAD_NESTING, maxValues: Infinity };

/** The one extension type that plain MessagePack has. */
export const TIMESTAMP_TYPE = 0xff;
