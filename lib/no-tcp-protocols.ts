// `#tcp-protocols` outside Node, which keeps their code out of browser bundles.
import type { TcpProtocolLoader } from './seam/protocol.js';
import { MillraceError } from './support/errors.js';

export const loadTcpProtocol: TcpProtocolLoader = () =>
  Promise.reject(new MillraceError('UNSUPPORTED', "A broker's own port needs Node. Use ws:// or wss://"));
