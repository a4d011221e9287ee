// The entry point `millrace/opentelemetry`, and the only one that loads `@opentelemetry/api`.
export { InstrumentedClient } from './instrumented-client.js';
