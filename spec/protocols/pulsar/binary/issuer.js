import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { listen } from './scripted-broker.js';

/** An OAuth 2 issuer. `answer` gives the `[status, body]` for a request to its token endpoint. */
export async function startIssuer(answer, discovery) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const isDiscovery = request.url === '/realm/.well-known/openid-configuration';
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    if (!isDiscovery) requests.push({ form, headers: request.headers });
    const [status, body] = isDiscovery
      ? [200, discovery ?? { token_endpoint: `${origin}/token` }]
      : answer(requests.length);
    response.writeHead(status).end(JSON.stringify(body));
  });
  const origin = `http://${await listen(server)}`;
  return {
    requests,
    server,
    oauth2: { issuerUrl: `${origin}/realm/`, clientId: 'worker', clientSecret: 'hunter2&=' },
  };
}
