/** A schema as a broker's registry keeps it. */
export interface SchemaDefinition {
  /** Pulsar's name for the kind of schema, such as `'String'`, `'Json'`, `'Avro'` or `'Protobuf'`. */
  readonly type: string;
  /** The definition's text. For `'Json'` and `'Avro'` it is an Avro schema; for `'String'` it is empty. */
  readonly definition: string;
  /** Stored with the schema. */
  readonly properties?: Readonly<Record<string, string>>;
}
