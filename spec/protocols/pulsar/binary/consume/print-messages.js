// Prints the first messages of a topic, in a process that has loaded no compression library.
import { Client } from 'millrace';

const [url, count] = process.argv.slice(2);
const client = new Client({ url });
const consumer = await client.subscribe({ topic: 'orders', subscription: 'work' });
for (let left = Number(count); left > 0; left--) console.log((await consumer.receive()).text());
await client.close();
