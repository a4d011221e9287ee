// What a user of Pulsar's WebSocket API writes first: parse each frame, decode its payload, and send its ack.
import { once } from 'node:events';
import { WebSocket } from 'ws';

export async function consume({ url, topic, subscription, window }, tally, fail) {
  const path = `ws/v2/consumer/persistent/public/default/${topic}/${subscription}`;
  const socket = new WebSocket(`${url}/${path}?subscriptionType=Shared&receiverQueueSize=${window}`, {
    perMessageDeflate: false,
  });
  socket.on('close', () => fail(new Error('Pulsar closed the socket')));
  socket.on('message', (frame) => {
    const { messageId, payload } = JSON.parse(frame);
    tally.read(Buffer.from(payload, 'base64'));
    socket.send(JSON.stringify({ messageId }));
  });
  await once(socket, 'open');
}
