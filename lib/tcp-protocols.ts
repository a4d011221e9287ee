// `#tcp-protocols` in Node. Each is loaded on first use, so that only its users pay for it at start-up.
import type { PulsarOptions } from './protocols/pulsar/options.js';
import type { TcpProtocolLoader } from './seam/protocol.js';

export const loadTcpProtocol: TcpProtocolLoader = async (name, given) => {
  if (name === 'jetstream') return (await import('./protocols/jetstream/tcp.js')).jetstreamOverTcp(given);
  const { binaryProtocol } = await import('./protocols/pulsar/binary/index.js');
  return binaryProtocol(given?.options as PulsarOptions | undefined);
};
