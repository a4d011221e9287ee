// Schemas and their versions, between the seam's form and the wire's.
import { Buffer } from 'node:buffer';
import type { SchemaDefinition } from '../../../seam/schemas.js';
import { fromKeyValues, type SchemaData, toKeyValues } from './wire/metadata.js';

const VERSION_BYTES = 8;

export function toSchemaData({ type, definition, properties }: SchemaDefinition): SchemaData {
  return {
    name: '',
    type: type as SchemaData['type'],
    schemaData: Buffer.from(definition),
    properties: toKeyValues(properties),
  };
}

export function fromSchemaData({ type, schemaData, properties }: SchemaData): SchemaDefinition {
  return { type, definition: Buffer.from(schemaData).toString(), properties: fromKeyValues(properties) };
}

export function encodeVersion(version: number): Buffer {
  const bytes = Buffer.alloc(VERSION_BYTES);
  bytes.writeBigInt64BE(BigInt(version));
  return bytes;
}

/** Undefined for the empty version of a message without a schema. */
export function decodeVersion(bytes: Uint8Array | undefined): number | undefined {
  return bytes?.length === VERSION_BYTES ? Number(Buffer.from(bytes).readBigInt64BE()) : undefined;
}
