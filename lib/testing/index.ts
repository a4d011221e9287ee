// The entry point `millrace/testing`.
export { type Settlement, type TestMessage, testMessage, type TestMessageFields } from './test-message.js';
