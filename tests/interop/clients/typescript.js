// The official TypeScript client, doing what `Report` in ../suite/fixture.rs describes.
// It runs until its input ends. Its arguments are those of connect.js.

import { once } from "node:events";

import { client, disconnect, hasSessions } from "./connect.js";

async function read(verb, uri) {
  const { contents } = await client.readResource({ uri });
  console.log(verb, uri, contents[0].text);
}

const uris = (await client.listResources()).resources.map(({ uri }) => uri);
for (const uri of uris) await read("read", uri);

const subscribed = hasSessions
  ? Promise.all(uris.map((uri) => client.subscribeResource({ uri })))
  : client.listen({ resourceSubscriptions: uris });
const announced = subscribed.then(() => console.log("subscribed"));
client.setNotificationHandler("notifications/resources/updated", async ({ params }) => {
  await announced;
  await read("changed", params.uri);
});
await announced;

await once(process.stdin.resume(), "end");
await disconnect();
