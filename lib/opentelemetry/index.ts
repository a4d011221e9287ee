// The entry point `millrace/opentelemetry`, and the only one that loads `@opentelemetry/api`.
export { type InstrumentationOptions, InstrumentedClient } from './instrumented-client.js';
